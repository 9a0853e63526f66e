package capture

import (
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// replicated is a rig whose statements go to a primary, and whose product reads its replica.
type replicated struct {
	*rig.Rig
	primary *testenv.MySQL
	replica *sql.DB
}

func newReplicated(t *testing.T) replicated {
	primary := rig.PrivateMySQL(t, testenv.MySQLOptions{GTID: true})
	replica := rig.PrivateMySQL(t, testenv.MySQLOptions{GTID: true, ServerID: 2, Args: []string{"--log-slave-updates=ON"}})
	r := replicated{Rig: rig.New(t, rig.Setup{Server: primary, Direct: true, Limit: 5 * time.Minute}), primary: primary}
	r.replica = r.Open(replica.DSN(""))
	r.MySQLURL = strings.Replace(r.MySQLURL, primary.Addr(), replica.Addr(), 1)
	r.onReplica(replicate(r.Rig, primary))
	r.CreateItems(5)
	untilReplicated(r.Rig, r.replica)
	return r
}

func (r replicated) onReplica(statements string) {
	r.Helper()
	_, err := r.replica.ExecContext(r.Ctx, statements)
	r.Must(err)
}

func (r replicated) delay(seconds string) {
	change := "CHANGE REPLICATION SOURCE TO SOURCE_DELAY = "
	if r.ServerIs("mariadb") {
		change = "CHANGE MASTER TO MASTER_DELAY = "
	}
	r.onReplica("STOP REPLICA; " + change + seconds + "; START REPLICA")
}

// grantMonitoring requires that check names the privilege which the user lacks.
func (r replicated) grantMonitoring() {
	r.onReplica("SET GLOBAL read_only = ON")
	r.ApplyFixes(r.Check(0, "warning mysql replica: the server may be a replica.*GRANT"))
	untilReplicated(r.Rig, r.replica)
}

func TestStoppedOrDelayedReplica(t *testing.T) {
	t.Parallel()
	r := newReplicated(t)
	r.Configure(rig.AnyPort + rig.ItemsIndex + "stall_after: 2s")
	if r.ServerIs("mariadb") {
		r.onReplica("SET GLOBAL read_only = ON; STOP REPLICA")
		r.Answers(1, "is read-only and has stopped applying", "run", "--once")
		r.onReplica("START REPLICA")
		r.grantMonitoring()
	}
	d := r.Start("run")
	r.Wait()
	stalls := func(why string) {
		r.Helper()
		pattern := `replica 127\.0\.0\.1:\d+ \(source 127\.0\.0\.1:\d+\) ` + why
		d.UntilAnswers("/healthz", 503, pattern)
		d.UntilAnswers("/readyz", 503, pattern)
		d.UntilMetric("stalled", 1, 1)
		d.UntilMetric("lag_seconds", 2, 60)
		r.Answers(0, "STALLED.*"+pattern, "status")
	}
	recovers := func() {
		r.Helper()
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
		d.UntilAnswers("/readyz", 200, "true")
		d.UntilMetric("lag_seconds", 0, 1.5)
	}

	r.Where = "the SQL thread: "
	r.onReplica("STOP REPLICA SQL_THREAD")
	r.RenameItem(1)
	r.Answers(1, "changes may be missing.*stopped applying.*START REPLICA", "run", "--once")
	stalls("has stopped applying")
	r.Check(0, "warning mysql replica: .*stopped applying")
	r.Tidemark("verify")
	r.onReplica("START REPLICA")
	recovers()

	r.Where = "a delay: "
	r.delay("7")
	r.RenameItem(2)
	stalls(`is \ds behind`)
	recovers()
	r.delay("0")

	r.Where = "the I/O thread, and a promotion: "
	r.onReplica("STOP REPLICA IO_THREAD")
	r.Answers(1, "stopped receiving.*RESET REPLICA ALL", "wait")
	stalls("has stopped receiving")
	r.onReplica("STOP REPLICA; RESET REPLICA ALL")
	recovers()

	r.Where = "a named channel: "
	change, _, _ := strings.Cut(replicate(r.Rig, r.primary), ";")
	if r.ServerIs("mariadb") {
		r.onReplica(strings.Replace(change, " TO ", " 'other' TO ", 1))
	} else {
		r.onReplica(change + " FOR CHANNEL 'other'")
	}
	d.UntilAnswers("/healthz", 503, `channel \\"other\\"\) has stopped`)
}
