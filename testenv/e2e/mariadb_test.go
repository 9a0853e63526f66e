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

// Only the third node does not log what the others write.
func TestMariaDBGalera(t *testing.T) {
	t.Parallel()
	var group []string
	join := func(options testenv.MySQLOptions) *testenv.MySQL {
		address := unusedAddress(t)
		options.Args = append(options.Args, "--wsrep-on", "--wsrep-provider=/usr/lib/galera/libgalera_smm.so", "--innodb-autoinc-lock-mode=2",
			"--wsrep-cluster-address=gcomm://"+strings.Join(group, ","), "--wsrep-node-address="+address, "--wsrep-sst-receive-address="+unusedAddress(t),
			fmt.Sprintf("--wsrep-provider-options=gcache.size=8M;gmcast.listen_addr=tcp://%s;ist.recv_addr=%s", address, unusedAddress(t)))
		group = append(group, address)
		node := privateMySQL(t, options)
		untilSynced(t, node, len(group))
		return node
	}
	logging := []string{"--log-slave-updates"}
	first := join(testenv.MySQLOptions{Args: logging})
	second := join(testenv.MySQLOptions{Args: logging, ServerID: 2})
	silent := join(testenv.MySQLOptions{})
	r := newRig(t, setup{server: first, direct: true})
	untilApplied := func(node *testenv.MySQL) {
		r.until(func() error { return r.execAlone(node, "SET wsrep_sync_wait = 1; SELECT 1 FROM items") })
	}
	address := r.newSwitchboard(first.Addr())
	r.createItems(5)
	r.configuref("mysql: {url: '%s'}\n%s", strings.Replace(r.mysqlURL, first.Addr(), address.addr(), 1), itemsIndex)
	r.start("run")
	r.wait()
	r.survives("a write on another node", noFullPass, func() {
		untilApplied(second)
		r.must(r.execAlone(second, "UPDATE items SET name = 'second' WHERE id = 1"))
		untilApplied(first)
	})
	r.survives("a move to another node", aReconcile, func() {
		address.leadTo("")
		r.exec("DELETE FROM items WHERE id = 2")
		untilApplied(second)
		address.leadTo(second.Addr())
	})
	r.survives("changes after the move", noFullPass, func() {
		r.renameItem(3)
		untilApplied(second)
	})
	untilApplied(silent)
	r.configuref("mysql: {url: '%s'}\n%s", strings.Replace(r.mysqlURL, first.Addr(), silent.Addr(), 1), itemsIndex)
	r.check(2, "error mysql logging: .*Galera node.* => .*--log-slave-updates")
}

// untilSynced is needed because a node answers before it has joined, and would miss what was written meanwhile.
func untilSynced(t *testing.T, node *testenv.MySQL, nodes int) {
	t.Helper()
	db, err := sql.Open("mysql", node.DSN(""))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err = poll.Until(ctx, func() error {
		var state string
		err := db.QueryRowContext(ctx, `SELECT GROUP_CONCAT(variable_value ORDER BY variable_name) FROM information_schema.global_status
			WHERE variable_name IN ('wsrep_cluster_size', 'wsrep_local_state_comment')`).Scan(&state)
		if err == nil && state != fmt.Sprint(nodes, ",Synced") {
			err = fmt.Errorf("the cluster's size and the node's state are %s", state)
		}
		return err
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
