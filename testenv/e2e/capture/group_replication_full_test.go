//go:build full

package capture

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// The product reads a secondary, with no more than the usual grants.
func TestGroupReplicationMember(t *testing.T) {
	t.Parallel()
	version := os.Getenv(testenv.EnvMySQLVersion)
	if version == "mariadb" || version == "5.7" {
		version = "8.4"
	}
	member := func(id uint32) *testenv.MySQL {
		return rig.PrivateMySQL(t, testenv.MySQLOptions{Version: version, GTID: true, ServerID: id, Args: []string{
			"--plugin-load-add=group_replication.so", "--report-host=127.0.0.1", "--group-replication-start-on-boot=OFF",
			"--group-replication-group-name=aaaaaaaa-0000-0000-0000-000000000001",
			"--group-replication-communication-stack=MYSQL",   // the other listens on every interface
			"--group-replication-exit-state-action=READ_ONLY", // as on 8.0; on 8.4 a failed member refuses connections
		}})
	}
	primary, secondary := member(1), member(2)
	r := replicated{Rig: rig.New(t, rig.Setup{Server: primary, Direct: true, Limit: 4 * time.Minute}), primary: primary}
	r.replica = r.Open(secondary.DSN(""))
	r.CreateItems(5)
	r.Configure(rig.AnyPort + rig.ItemsIndex + "stall_after: 2s")
	r.Where = "set up for a group, and never in one: "
	r.Tidemark("run", "--once")

	join := func(server *testenv.MySQL) string {
		return fmt.Sprintf(`SET GLOBAL group_replication_local_address = '%s', GLOBAL group_replication_group_seeds = '%s';
			CHANGE REPLICATION SOURCE TO SOURCE_USER = 'root' FOR CHANNEL 'group_replication_recovery'; START GROUP_REPLICATION`, server.Addr(), primary.Addr())
	}
	r.Exec("SET GLOBAL group_replication_bootstrap_group = ON; " + join(primary))
	r.onReplica(join(secondary))
	untilReplicated(r.Rig, r.replica)
	r.MySQLURL = strings.Replace(r.MySQLURL, primary.Addr(), secondary.Addr(), 1)
	r.Configure(rig.AnyPort + rig.ItemsIndex + "stall_after: 2s")
	d := r.Start("run")
	recovers := func() {
		r.Helper()
		d.UntilAnswers("/readyz", 200, "true")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
	}
	recovers()

	r.Where = "the applier's queue: "
	lock, err := r.replica.Conn(r.Ctx)
	r.Must(err)
	defer lock.Close()
	_, err = lock.ExecContext(r.Ctx, "LOCK TABLE "+r.ID+".items READ")
	r.Must(err)
	r.RenameItem(1)
	d.UntilAnswers("/healthz", 503, `Group Replication member \S+ is \d+s behind`)
	d.UntilMetric("lag_seconds", 2, 240)
	r.Answers(1, "", "wait", "--timeout", "2s")
	_, err = lock.ExecContext(r.Ctx, "UNLOCK TABLES")
	r.Must(err)
	recovers()

	const out = "Group Replication member .* is not ONLINE"
	isStopped := func() {
		r.Helper()
		d.UntilAnswers("/healthz", 503, out)
		r.Answers(1, "changes may be missing.*"+out, "wait")
		r.Check(0, "warning mysql replica: .*"+out)
	}
	r.Where = "STOP GROUP_REPLICATION: "
	r.onReplica("STOP GROUP_REPLICATION")
	r.RenameItem(2)
	isStopped()
	r.onReplica("START GROUP_REPLICATION")
	recovers()

	r.Where = "an applier error: "
	r.onReplica("SET GLOBAL super_read_only = OFF; SET sql_log_bin = 0; DELETE FROM " + r.ID + ".items WHERE id = 3; SET sql_log_bin = 1")
	r.RenameItem(3)
	isStopped()

	r.Where = "it has left for good: "
	r.onReplica("STOP GROUP_REPLICATION; RESET REPLICA ALL; SET GLOBAL super_read_only = OFF")
	d.UntilAnswers("/readyz", 200, "true")
	r.Wait()
}
