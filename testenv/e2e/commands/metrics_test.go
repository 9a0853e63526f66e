package commands

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

func TestMetricsFollowTheWork(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		r.CreateItems(250)
		r.Configure(rig.AnyPort + rig.ItemsIndex + "stall_after: 1s\nscan: {order: updated_at, page_size: 100}")
		thirdPage := r.TrapQuery(mysqlproxy.Rule{Match: rig.ScanQuery, Action: mysqlproxy.Hold, Skip: 2})
		leader := r.Start("run")
		leader.UntilMetric("job_rows{snapshot", 200, 200)
		leader.UntilMetric("cursor_id", 200, 200)
		row200 := float64(time.Date(2024, 1, 1, 0, 0, 200, 0, time.UTC).Unix())
		leader.UntilMetric("cursor_timestamp_seconds", row200, row200)
		leader.UntilMetric("page_size", 100, 100)
		leader.UntilMetric("last_success_timestamp_seconds", 0, 0)
		leader.UntilAnswers("/readyz", 503, "snapshot")
		thirdPage.Release()
		r.Wait()
		r.Exec("DELETE FROM items WHERE id = 1")
		leader.UntilMetric("processed_total{put", 250, 250)
		leader.UntilMetric("processed_total{delete", 1, 2) // a slow fence repeats a read
		leader.UntilMetric("lag_seconds", 0, 0.5)
		leader.UntilMetric("last_success_timestamp_seconds", float64(time.Now().Unix()), math.Inf(1))
		if r.ServerIs("mysql") { // MariaDB's stock binlog never expires
			leader.UntilMetric("binlog_time_left_seconds", 29*86400, 30*86400)
		}
		leader.UntilMetric("leader", 1, 1)
		leader.UntilAnswers("/readyz", 200, "")

		held := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold})
		r.Exec("UPDATE items SET name = 'held'")
		leader.UntilMetric("lag_seconds", 2, math.Inf(1))
		leader.UntilMetric("stalled", 1, 1)
		leader.UntilAnswers("/healthz", 503, "stalled")
		if r.Broker != "" {
			leader.UntilMetric("kafka_lag_events", 249, 249)
		}
		held.Release()
		leader.UntilMetric("stalled", 0, 0)
		leader.UntilMetric("lag_seconds", 0, 0.5)
		leader.UntilAnswers("/healthz", 200, "")

		r.EngineSays("deleted", "DELETE", "/"+r.Alias("items")+"/_doc/2?refresh", "")
		leader.UntilAnswers("/v1/document?id=2&index="+r.Alias("items"), 200, `(?s)"missing".*"name".*held`)
		r.Tidemark("verify", "--repair")
		standby := r.Start("run")
		standby.UntilMetric("drift_found_documents{missing", 1, 1)
		standby.UntilMetric("drift_remaining_documents", 0, 0)
		standby.UntilMetric("leader", 0, 0)
	})
}

func TestOnlyTheSuspendedIndexLags(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(3)
	r.Configure(rig.AnyPort + "indexes: {ids: {table: items, columns: [id]}, names: {table: items, columns: [name], mappings: {properties: {name: {type: long}}}}}")
	d := r.Start("run")
	d.UntilMetric("failed_total{_names", 3, 3)
	d.UntilMetric("failed_documents{_names", 3, 3)
	d.UntilAnswers("/v1/failures", 200, "failed to parse field")
	r.Exec("ALTER TABLE items DROP name")
	d.UntilMetric("suspended{_names", 1, 1)
	d.UntilMetric("lag_seconds{_names", 3, math.Inf(1))
	d.UntilMetric("lag_seconds{_ids", 0, 0.5)
}

// Each term of such a leader ends too soon to measure anything.
func TestLeaderThatKeepsStartingOverIsStalled(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(3)
	r.Configure(rig.AnyPort + rig.ItemsIndex + "stall_after: 1s")
	d := r.Start("run")
	r.Wait()
	r.Exec("REVOKE REPLICATION SLAVE ON *.* FROM " + r.ID)
	// Streams that were opened only for a look may linger, and end by themselves.
	r.Until(func() error {
		var stream int
		r.Must(r.DB.QueryRowContext(r.Ctx, "SELECT COALESCE(MAX(id), 0) FROM information_schema.processlist WHERE user = ? AND command LIKE 'Binlog Dump%'", r.ID).Scan(&stream))
		if stream == 0 {
			return nil
		}
		_, err := r.DB.ExecContext(r.Ctx, fmt.Sprintf("KILL %d", stream))
		return errors.Join(err, errors.New("a stream was still open"))
	})
	r.Exec("DELETE FROM items WHERE id = 1")
	d.UntilMetric("lag_seconds", 5, math.Inf(1))
	d.UntilAnswers("/healthz", 503, "stalled")
	r.Exec("GRANT REPLICATION SLAVE ON *.* TO " + r.ID)
	d.UntilAnswers("/healthz", 200, "")
	r.Wait()
	r.Equal("items", rig.ItemsOracle)
}

func TestBusyJobDoesNotHideADeadFeed(t *testing.T) {
	t.Parallel()
	// On a shared server, other cases' commits would be progress.
	r := rig.New(t, rig.Setup{Server: rig.PrivateMySQL(t, testenv.MySQLOptions{})})
	r.CreateItems(5000)
	r.Configure(rig.AnyPort + rig.ItemsIndex + "stall_after: 2s\nscan: {max_rows_per_second: 100, page_size: 10}")
	d := r.Start("run")
	d.UntilMetric("job_rows", 1, 5000)
	r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: regexp.MustCompile("SHOW (BINARY LOG|MASTER) STATUS")})
	d.UntilAnswers("/healthz", 503, "reading changes from MySQL")
	if rows := d.UntilMetric("job_rows", 0, 5000); rows == 5000 {
		r.Failf("the stall showed only once the job had nothing left to write")
	}
}

func TestLagKeepsTheAgeOfWhatIsStillInKafka(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Kafka: true})
	r.CreateItems(2)
	r.Configure(rig.AnyPort + rig.ItemsIndex)
	d := r.Start("run")
	r.Wait()
	first := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: "1"})
	r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: "2"})
	r.Exec("DELETE FROM items WHERE id = 1")
	d.UntilMetric("lag_seconds", 3, math.Inf(1))
	r.Exec("DELETE FROM items WHERE id = 2")
	deleted := time.Now()
	d.UntilMetric("lag_seconds", 7, math.Inf(1))
	first.Release()
	r.Until(func() error {
		lag, age := d.UntilMetric("lag_seconds", 0, math.Inf(1)), time.Since(deleted).Seconds()
		if lag < 2 {
			r.Failf("the lag is %.1f s, with a change of %.1f s ago still held", lag, age)
		}
		if lag < 11 {
			return fmt.Errorf("the lag is only %.1f s", lag)
		}
		return nil
	})
}
