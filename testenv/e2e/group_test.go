//go:build full

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
)

// The product reads a secondary, with no more than the usual grants.
func TestGroupReplicationMember(t *testing.T) {
	t.Parallel()
	version := os.Getenv(testenv.EnvMySQLVersion)
	if version == "mariadb" || version == "5.7" {
		version = "8.4"
	}
	member := func(id uint32) *testenv.MySQL {
		return privateMySQL(t, testenv.MySQLOptions{Version: version, GTID: true, ServerID: id, Args: []string{
			"--plugin-load-add=group_replication.so", "--report-host=127.0.0.1", "--group-replication-start-on-boot=OFF",
			"--group-replication-group-name=aaaaaaaa-0000-0000-0000-000000000001",
			"--group-replication-communication-stack=MYSQL",   // the other listens on every interface
			"--group-replication-exit-state-action=READ_ONLY", // as on 8.0; on 8.4 a failed member refuses connections
		}})
	}
	primary, secondary := member(1), member(2)
	r := replicated{rig: newRig(t, setup{server: primary, direct: true, limit: 4 * time.Minute}), primary: primary}
	r.replica = r.open(secondary.DSN(""))
	r.createItems(5)
	r.configure(anyPort + itemsIndex + "stall_after: 2s")
	r.where = "set up for a group, and never in one: "
	r.tidemark("run", "--once")

	join := func(server *testenv.MySQL) string {
		return fmt.Sprintf(`SET GLOBAL group_replication_local_address = '%s', GLOBAL group_replication_group_seeds = '%s';
			CHANGE REPLICATION SOURCE TO SOURCE_USER = 'root' FOR CHANNEL 'group_replication_recovery'; START GROUP_REPLICATION`, server.Addr(), primary.Addr())
	}
	r.exec("SET GLOBAL group_replication_bootstrap_group = ON; " + join(primary))
	r.onReplica(join(secondary))
	r.untilReplicated(r.replica)
	r.mysqlURL = strings.Replace(r.mysqlURL, primary.Addr(), secondary.Addr(), 1)
	r.configure(anyPort + itemsIndex + "stall_after: 2s")
	d := r.start("run")
	recovers := func() {
		r.Helper()
		d.untilAnswers("/readyz", 200, "true")
		r.wait()
		r.equal("items", itemsOracle)
	}
	recovers()

	r.where = "the applier's queue: "
	lock, err := r.replica.Conn(r.ctx)
	r.must(err)
	defer lock.Close()
	_, err = lock.ExecContext(r.ctx, "LOCK TABLE "+r.id+".items READ")
	r.must(err)
	r.renameItem(1)
	d.untilAnswers("/healthz", 503, `Group Replication member \S+ is \d+s behind`)
	d.untilMetric("lag_seconds", 2, 240)
	r.answers(1, "", "wait", "--timeout", "2s")
	_, err = lock.ExecContext(r.ctx, "UNLOCK TABLES")
	r.must(err)
	recovers()

	const out = "Group Replication member .* is not ONLINE"
	isStopped := func() {
		r.Helper()
		d.untilAnswers("/healthz", 503, out)
		r.answers(1, "changes may be missing.*"+out, "wait")
		r.check(0, "warning mysql replica: .*"+out)
	}
	r.where = "STOP GROUP_REPLICATION: "
	r.onReplica("STOP GROUP_REPLICATION")
	r.renameItem(2)
	isStopped()
	r.onReplica("START GROUP_REPLICATION")
	recovers()

	r.where = "an applier error: "
	r.onReplica("SET GLOBAL super_read_only = OFF; SET sql_log_bin = 0; DELETE FROM " + r.id + ".items WHERE id = 3; SET sql_log_bin = 1")
	r.renameItem(3)
	isStopped()

	r.where = "it has left for good: "
	r.onReplica("STOP GROUP_REPLICATION; RESET REPLICA ALL; SET GLOBAL super_read_only = OFF")
	d.untilAnswers("/readyz", 200, "true")
	r.wait()
}
