//go:build mariadb

package capture

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/e2e/internal/script"
	"github.com/tidemark/tidemark/testenv/internal/poll"
)

func TestMariaDBScripts(t *testing.T) { script.Run(t, filepath.Join("testdata", "mariadb")) }

func TestMariaDBReplicaThatDoesNotLog(t *testing.T) {
	t.Parallel()
	primary, replica := rig.PrivateMySQL(t, testenv.MySQLOptions{}), rig.PrivateMySQL(t, testenv.MySQLOptions{ServerID: 2})
	r := replicated{Rig: rig.New(t, rig.Setup{Server: primary, Direct: true}), primary: primary}
	r.replica = r.Open(replica.DSN(""))
	r.MySQLURL = strings.Replace(r.MySQLURL, primary.Addr(), replica.Addr(), 1)
	r.CreateItems(5)
	r.Configure(rig.ItemsIndex)
	applyAndStop := func() {
		r.onReplica("START REPLICA")
		untilReplicated(r.Rig, r.replica)
		r.onReplica("STOP REPLICA")
	}
	r.onReplica(replicate(r.Rig, primary))
	applyAndStop()
	const refusal = "does not log what it replicates.*--log-slave-updates"

	r.Where = "stopped and read-only: "
	r.onReplica("SET GLOBAL read_only = ON")
	r.Answers(2, refusal, "run", "--once")

	r.Where = "stopped, and like a primary in all that the user can see: "
	r.onReplica("SET GLOBAL read_only = OFF")
	r.Tidemark("run", "--once")
	r.RenameItem(1)
	applyAndStop()
	r.Tidemark("run", "--once")
	r.Equal("items", rig.ItemsOracle)

	r.Where = "and then with a transaction of its own: "
	r.RenameItem(3)
	applyAndStop()
	r.onReplica("CREATE TABLE " + r.ID + ".own (id INT)")
	r.Tidemark("run", "--once")
	r.Equal("items", rig.ItemsOracle)

	r.Where = "started during a term: "
	d := r.Start("run")
	r.Wait()
	d.Ending.Store(true)
	r.RenameItem(2)
	r.onReplica("START REPLICA")
	d.EndsWith(2, refusal)

	r.Where = "stopped, where the user can see the channel: "
	r.Exec("GRANT SLAVE MONITOR ON *.* TO " + r.ID)
	applyAndStop()
	r.Answers(2, refusal, "run", "--once")

	r.Where = "promoted: "
	r.onReplica("RESET REPLICA ALL")
	r.Tidemark("run", "--once")
	r.Equal("items", rig.ItemsOracle)
}

// Each node is a cluster of its own, so that their logs differ.
// The second gets its rows as a replica. Its GTIDs then match, but may not be trusted.
func TestMariaDBGalera(t *testing.T) {
	t.Parallel()
	node := func(id uint32, args ...string) *testenv.MySQL {
		address := unusedAddress(t)
		return rig.PrivateMySQL(t, testenv.MySQLOptions{ServerID: id, Args: append(args,
			"--wsrep-on", "--wsrep-provider=/usr/lib/galera/libgalera_smm.so", "--wsrep-cluster-address=gcomm://",
			"--wsrep-node-address="+address, "--wsrep-provider-options=gcache.size=8M;gmcast.listen_addr=tcp://"+address)})
	}
	first, second := node(1, "--log-slave-updates"), node(2, "--log-slave-updates")
	r := rig.New(t, rig.Setup{Server: first, Direct: true})
	replica := r.Open(second.DSN(""))
	_, err := replica.ExecContext(r.Ctx, replicate(r, first))
	r.Must(err)
	address := r.NewSwitchboard(first.Addr())
	r.CreateItems(5)
	r.Configuref("mysql: {url: '%s'}\n%s", strings.Replace(r.MySQLURL, first.Addr(), address.Addr(), 1), rig.ItemsIndex)
	r.Start("run")
	r.Wait()
	survives(r, "a change", noFullPass, func() { r.RenameItem(1) })
	survives(r, "a move to another node", aReconcile, func() {
		address.LeadTo("")
		r.Exec("DELETE FROM items WHERE id = 2")
		untilReplicated(r, replica)
		address.LeadTo(second.Addr())
	})

	silent := rig.New(t, rig.Setup{Server: node(3), Direct: true})
	silent.CreateItems(1)
	silent.Configure(rig.ItemsIndex)
	silent.Check(2, "error mysql logging: .*Galera node.* => .*--log-slave-updates")
}

// The state transfer is by mysqldump, which opens no further port.
func TestMariaDBGaleraNodeBehindOrCutOff(t *testing.T) {
	t.Parallel()
	node := func(id uint32, address, peer string) *testenv.MySQL {
		return rig.PrivateMySQL(t, testenv.MySQLOptions{ServerID: id, Args: []string{
			"--log-slave-updates", "--wsrep-on", "--wsrep-provider=/usr/lib/galera/libgalera_smm.so", "--wsrep-cluster-address=gcomm://" + peer,
			"--wsrep-sst-method=mysqldump", "--wsrep-sst-auth=root:", "--wsrep-node-address=" + address,
			fmt.Sprintf("--wsrep-provider-options=gcache.size=8M;pc.weight=%d;gmcast.listen_addr=tcp://%s;ist.recv_addr=%s", 3-id, address, unusedAddress(t)),
		}})
	}
	seed := unusedAddress(t)
	first := node(1, seed, "")
	second := node(2, unusedAddress(t), seed)
	untilSynced(t, second)
	r := replicated{Rig: rig.New(t, rig.Setup{Server: first, Direct: true}), primary: first}
	r.replica = r.Open(second.DSN(""))
	r.MySQLURL = strings.Replace(r.MySQLURL, first.Addr(), second.Addr(), 1)
	r.CreateItems(5)
	r.onReplica("SET STATEMENT wsrep_sync_wait = 1 FOR SELECT 1")
	r.Configure(rig.AnyPort + rig.ItemsIndex + "stall_after: 2s")
	d := r.Start("run")
	r.Wait()

	r.Where = "a write that the node has yet to apply: "
	lock, err := r.replica.Conn(r.Ctx)
	r.Must(err)
	defer lock.Close()
	_, err = lock.ExecContext(r.Ctx, "FLUSH TABLES WITH READ LOCK")
	r.Must(err)
	r.RenameItem(1)
	r.Answers(1, "", "wait", "--timeout", "2s")
	d.UntilAnswers("/healthz", 503, `Galera node \S+ is \d+s behind`)
	_, err = lock.ExecContext(r.Ctx, "UNLOCK TABLES")
	r.Must(err)
	r.Wait()
	r.Equal("items", rig.ItemsOracle)

	r.Where = "cut off: "
	r.onReplica("SET GLOBAL wsrep_provider_options = 'gmcast.isolate=1'")
	d.UntilAnswers("/healthz", 503, "is not in its cluster's primary component")
	r.Answers(1, "changes may be missing.*primary component", "wait")
}

func untilSynced(t *testing.T, node *testenv.MySQL) {
	t.Helper()
	db, err := sql.Open("mysql", node.DSN(""))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	err = poll.Until(ctx, func() error {
		return db.QueryRowContext(ctx, "SHOW STATUS WHERE Variable_name = 'wsrep_local_state_comment' AND Value = 'Synced'").Scan(new(string), new(string))
	})
	if err != nil {
		t.Fatal(err)
	}
}

func unusedAddress(t *testing.T) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}
