package e2e

import (
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
)

// replicated is a rig whose statements go to a primary, and whose product reads its replica.
type replicated struct {
	*rig
	primary *testenv.MySQL
	replica *sql.DB
}

func newReplicated(t *testing.T) replicated {
	primary := privateMySQL(t, testenv.MySQLOptions{GTID: true})
	replica := privateMySQL(t, testenv.MySQLOptions{GTID: true, ServerID: 2, Args: []string{"--log-slave-updates=ON"}})
	r := replicated{rig: newRig(t, setup{server: primary, direct: true, limit: 5 * time.Minute}), primary: primary}
	r.replica = r.open(replica.DSN(""))
	r.mysqlURL = strings.Replace(r.mysqlURL, primary.Addr(), replica.Addr(), 1)
	r.onReplica(r.replicate(primary))
	r.createItems(5)
	r.untilReplicated(r.replica)
	return r
}

func (r replicated) onReplica(statements string) {
	r.Helper()
	_, err := r.replica.ExecContext(r.ctx, statements)
	r.must(err)
}

func (r replicated) delay(seconds string) {
	change := "CHANGE REPLICATION SOURCE TO SOURCE_DELAY = "
	if r.serverIs("mariadb") {
		change = "CHANGE MASTER TO MASTER_DELAY = "
	}
	r.onReplica("STOP REPLICA; " + change + seconds + "; START REPLICA")
}

// grantMonitoring requires that check names the privilege which the user lacks.
func (r replicated) grantMonitoring() {
	r.onReplica("SET GLOBAL read_only = ON")
	r.applyFixes(r.check(0, "warning mysql replica: the server may be a replica.*GRANT"))
	r.untilReplicated(r.replica)
}

func TestStoppedOrDelayedReplica(t *testing.T) {
	t.Parallel()
	r := newReplicated(t)
	r.configure(anyPort + itemsIndex + "stall_after: 2s")
	if r.serverIs("mariadb") {
		r.onReplica("SET GLOBAL read_only = ON; STOP REPLICA")
		r.answers(1, "is read-only and has stopped applying", "run", "--once")
		r.onReplica("START REPLICA")
		r.grantMonitoring()
	}
	d := r.start("run")
	r.wait()
	stalls := func(why string) {
		r.Helper()
		pattern := `replica 127\.0\.0\.1:\d+ \(source 127\.0\.0\.1:\d+\) ` + why
		d.untilAnswers("/healthz", 503, pattern)
		d.untilAnswers("/readyz", 503, pattern)
		d.untilMetric("stalled", 1, 1)
		d.untilMetric("lag_seconds", 2, 60)
		r.answers(0, "STALLED.*"+pattern, "status")
	}
	recovers := func() {
		r.Helper()
		r.wait()
		r.equal("items", itemsOracle)
		d.untilAnswers("/readyz", 200, "true")
		d.untilMetric("lag_seconds", 0, 1.5)
	}

	r.where = "the SQL thread: "
	r.onReplica("STOP REPLICA SQL_THREAD")
	r.renameItem(1)
	r.answers(1, "changes may be missing.*stopped applying.*START REPLICA", "run", "--once")
	stalls("has stopped applying")
	r.check(0, "warning mysql replica: .*stopped applying")
	r.tidemark("verify")
	r.onReplica("START REPLICA")
	recovers()

	r.where = "a delay: "
	r.delay("7")
	r.renameItem(2)
	stalls(`is \ds behind`)
	recovers()
	r.delay("0")

	r.where = "the I/O thread, and a promotion: "
	r.onReplica("STOP REPLICA IO_THREAD")
	r.answers(1, "stopped receiving.*RESET REPLICA ALL", "wait")
	stalls("has stopped receiving")
	r.onReplica("STOP REPLICA; RESET REPLICA ALL")
	recovers()

	r.where = "a named channel: "
	change, _, _ := strings.Cut(r.replicate(r.primary), ";")
	if r.serverIs("mariadb") {
		r.onReplica(strings.Replace(change, " TO ", " 'other' TO ", 1))
	} else {
		r.onReplica(change + " FOR CHANNEL 'other'")
	}
	d.untilAnswers("/healthz", 503, `channel \\"other\\"\) has stopped`)
}

// Rows reach the replica with times that are further back than the overlap.
func TestPollingWaitsForAReplica(t *testing.T) {
	t.Parallel()
	r := newReplicated(t)
	r.selectOnly()
	r.untilReplicated(r.replica)
	r.configure(anyPort + itemsIndex + "mysql: {mode: poll}\nscan: {poll_interval: 100ms, safety_margin: 1s, overlap: 1s}\nstall_after: 5s")
	r.grantMonitoring()
	d := r.start("run")
	r.wait()
	r.onReplica("STOP REPLICA IO_THREAD")
	r.renameItem(1)
	d.untilAnswers("/healthz", 503, "has stopped receiving")
	r.onReplica("START REPLICA")
	r.wait()
	r.equal("items", itemsOracle)
	r.onlySnapshotRan()
}
