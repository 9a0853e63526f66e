//go:build mariadb

package e2e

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
	"github.com/tidemark/tidemark/testenv/internal/poll"
)

func TestMariaDBScripts(t *testing.T) { runScripts(t, filepath.Join("testdata", "mariadb")) }

func TestMariaDBReplicaThatDoesNotLog(t *testing.T) {
	t.Parallel()
	primary, replica := privateMySQL(t, testenv.MySQLOptions{}), privateMySQL(t, testenv.MySQLOptions{ServerID: 2})
	r := replicated{rig: newRig(t, setup{server: primary, direct: true}), primary: primary}
	r.replica = r.open(replica.DSN(""))
	r.mysqlURL = strings.Replace(r.mysqlURL, primary.Addr(), replica.Addr(), 1)
	r.createItems(5)
	r.configure(itemsIndex)
	applyAndStop := func() {
		r.onReplica("START REPLICA")
		r.untilReplicated(r.replica)
		r.onReplica("STOP REPLICA")
	}
	r.onReplica(r.replicate(primary))
	applyAndStop()
	const refusal = "does not log what it replicates.*--log-slave-updates"

	r.where = "stopped and read-only: "
	r.onReplica("SET GLOBAL read_only = ON")
	r.answers(2, refusal, "run", "--once")

	r.where = "stopped, and like a primary in all that the user can see: "
	r.onReplica("SET GLOBAL read_only = OFF")
	r.tidemark("run", "--once")
	r.renameItem(1)
	applyAndStop()
	r.tidemark("run", "--once")
	r.equal("items", itemsOracle)

	r.where = "and then with a transaction of its own: "
	r.renameItem(3)
	applyAndStop()
	r.onReplica("CREATE TABLE " + r.id + ".own (id INT)")
	r.tidemark("run", "--once")
	r.equal("items", itemsOracle)

	r.where = "started during a term: "
	d := r.start("run")
	r.wait()
	d.ending.Store(true)
	r.renameItem(2)
	r.onReplica("START REPLICA")
	d.endsWith(2, refusal)

	r.where = "stopped, where the user can see the channel: "
	r.exec("GRANT SLAVE MONITOR ON *.* TO " + r.id)
	applyAndStop()
	r.answers(2, refusal, "run", "--once")

	r.where = "promoted: "
	r.onReplica("RESET REPLICA ALL")
	r.tidemark("run", "--once")
	r.equal("items", itemsOracle)
}

// Each node is a cluster of its own, so that their logs differ.
// The second gets its rows as a replica. Its GTIDs then match, but may not be trusted.
func TestMariaDBGalera(t *testing.T) {
	t.Parallel()
	node := func(id uint32, args ...string) *testenv.MySQL {
		address := unusedAddress(t)
		return privateMySQL(t, testenv.MySQLOptions{ServerID: id, Args: append(args,
			"--wsrep-on", "--wsrep-provider=/usr/lib/galera/libgalera_smm.so", "--wsrep-cluster-address=gcomm://",
			"--wsrep-node-address="+address, "--wsrep-provider-options=gcache.size=8M;gmcast.listen_addr=tcp://"+address)})
	}
	first, second := node(1, "--log-slave-updates"), node(2, "--log-slave-updates")
	r := newRig(t, setup{server: first, direct: true})
	replica := r.open(second.DSN(""))
	_, err := replica.ExecContext(r.ctx, r.replicate(first))
	r.must(err)
	address := r.newSwitchboard(first.Addr())
	r.createItems(5)
	r.configuref("mysql: {url: '%s'}\n%s", strings.Replace(r.mysqlURL, first.Addr(), address.addr(), 1), itemsIndex)
	r.start("run")
	r.wait()
	r.survives("a change", noFullPass, func() { r.renameItem(1) })
	r.survives("a move to another node", aReconcile, func() {
		address.leadTo("")
		r.exec("DELETE FROM items WHERE id = 2")
		r.untilReplicated(replica)
		address.leadTo(second.Addr())
	})

	silent := newRig(t, setup{server: node(3), direct: true})
	silent.createItems(1)
	silent.configure(itemsIndex)
	silent.check(2, "error mysql logging: .*Galera node.* => .*--log-slave-updates")
}

// The state transfer is by mysqldump, which opens no further port.
func TestMariaDBGaleraNodeBehindOrCutOff(t *testing.T) {
	t.Parallel()
	node := func(id uint32, address, peer string) *testenv.MySQL {
		return privateMySQL(t, testenv.MySQLOptions{ServerID: id, Args: []string{
			"--log-slave-updates", "--wsrep-on", "--wsrep-provider=/usr/lib/galera/libgalera_smm.so", "--wsrep-cluster-address=gcomm://" + peer,
			"--wsrep-sst-method=mysqldump", "--wsrep-sst-auth=root:", "--wsrep-node-address=" + address,
			fmt.Sprintf("--wsrep-provider-options=gcache.size=8M;pc.weight=%d;gmcast.listen_addr=tcp://%s;ist.recv_addr=%s", 3-id, address, unusedAddress(t)),
		}})
	}
	seed := unusedAddress(t)
	first := node(1, seed, "")
	second := node(2, unusedAddress(t), seed)
	untilSynced(t, second)
	r := replicated{rig: newRig(t, setup{server: first, direct: true}), primary: first}
	r.replica = r.open(second.DSN(""))
	r.mysqlURL = strings.Replace(r.mysqlURL, first.Addr(), second.Addr(), 1)
	r.createItems(5)
	r.onReplica("SET STATEMENT wsrep_sync_wait = 1 FOR SELECT 1")
	r.configure(anyPort + itemsIndex + "stall_after: 2s")
	d := r.start("run")
	r.wait()

	r.where = "a write that the node has yet to apply: "
	lock, err := r.replica.Conn(r.ctx)
	r.must(err)
	defer lock.Close()
	_, err = lock.ExecContext(r.ctx, "FLUSH TABLES WITH READ LOCK")
	r.must(err)
	r.renameItem(1)
	r.answers(1, "", "wait", "--timeout", "2s")
	d.untilAnswers("/healthz", 503, `Galera node \S+ is \d+s behind`)
	_, err = lock.ExecContext(r.ctx, "UNLOCK TABLES")
	r.must(err)
	r.wait()
	r.equal("items", itemsOracle)

	r.where = "cut off: "
	r.onReplica("SET GLOBAL wsrep_provider_options = 'gmcast.isolate=1'")
	d.untilAnswers("/healthz", 503, "is not in its cluster's primary component")
	r.answers(1, "changes may be missing.*primary component", "wait")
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
