package e2e

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/search"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

const anyPort = "http: {listen: '127.0.0.1:0'}\n"

// site returns the address that the process serves HTTP on.
func (d *daemon) site() string {
	d.r.Helper()
	d.untilLogged("serving HTTP", 1)
	return "http://" + regexp.MustCompile(`serving HTTP.*(127\.0\.0\.1:\d+)`).FindStringSubmatch(d.Log())[1]
}

// untilAnswers polls a path until it gives that status and a match.
func (d *daemon) untilAnswers(path string, code int, pattern string) {
	d.r.Helper()
	client := search.Client{URL: d.site()}
	d.r.until(func() error {
		status, body, err := client.Do(d.r.ctx, "GET", path, nil)
		if err == nil && (status != code || !regexp.MustCompile(pattern).Match(body)) {
			err = fmt.Errorf("GET %s: status %d, want %d and a match for %s in %s", path, status, code, pattern, body)
		}
		return err
	})
}

// untilMetric polls until a series is from least to most. "name{text" is the
// first series of that name with the text in its labels.
func (d *daemon) untilMetric(series string, least, most float64) (value float64) {
	d.r.Helper()
	name, label, _ := strings.Cut(series, "{")
	client, line := search.Client{URL: d.site()}, regexp.MustCompile(`(?m)^tidemark_`+name+`\{.*`+label+`.* (\S+)$`)
	d.r.until(func() error {
		_, body, err := client.Do(d.r.ctx, "GET", "/metrics", nil)
		d.r.must(err)
		found := line.FindSubmatch(body)
		if found == nil {
			return fmt.Errorf("there is no metric %s", series)
		}
		if value, err = strconv.ParseFloat(string(found[1]), 64); err != nil || value < least || value > most {
			return fmt.Errorf("%s, want %v to %v", found[0], least, most)
		}
		return nil
	})
	return value
}

func TestMetricsFollowTheWork(t *testing.T) {
	inModes(t, []string{"plain", "kafka"}, func(r *rig) {
		r.createItems(250)
		r.configure(anyPort + itemsIndex + "stall_after: 1s\nscan: {order: updated_at, page_size: 100}")
		thirdPage := r.trapQuery(mysqlproxy.Rule{Match: scanQuery, Action: mysqlproxy.Hold, Skip: 2})
		leader := r.start("run")
		leader.untilMetric("job_rows{snapshot", 200, 200)
		leader.untilMetric("cursor_id", 200, 200)
		row200 := float64(time.Date(2024, 1, 1, 0, 0, 200, 0, time.UTC).Unix())
		leader.untilMetric("cursor_timestamp_seconds", row200, row200)
		leader.untilMetric("page_size", 100, 100)
		leader.untilMetric("last_success_timestamp_seconds", 0, 0)
		leader.untilAnswers("/readyz", 503, "snapshot")
		thirdPage.Release()
		r.wait()
		r.exec("DELETE FROM items WHERE id = 1")
		leader.untilMetric("processed_total{put", 250, 250)
		leader.untilMetric("processed_total{delete", 1, 2) // a slow fence repeats a read
		leader.untilMetric("lag_seconds", 0, 0.5)
		leader.untilMetric("last_success_timestamp_seconds", float64(time.Now().Unix()), math.Inf(1))
		if r.serverIs("mysql") { // MariaDB's stock binlog never expires
			leader.untilMetric("binlog_time_left_seconds", 29*86400, 30*86400)
		}
		leader.untilMetric("leader", 1, 1)
		leader.untilAnswers("/readyz", 200, "")

		held := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold})
		r.exec("UPDATE items SET name = 'held'")
		leader.untilMetric("lag_seconds", 2, math.Inf(1))
		leader.untilMetric("stalled", 1, 1)
		leader.untilAnswers("/healthz", 503, "stalled")
		if r.broker != "" {
			leader.untilMetric("kafka_lag_events", 249, 249)
		}
		held.Release()
		leader.untilMetric("stalled", 0, 0)
		leader.untilMetric("lag_seconds", 0, 0.5)
		leader.untilAnswers("/healthz", 200, "")

		r.engineSays("deleted", "DELETE", "/"+r.alias("items")+"/_doc/2?refresh", "")
		leader.untilAnswers("/v1/document?id=2&index="+r.alias("items"), 200, `(?s)"missing".*"name".*held`)
		r.tidemark("verify", "--repair")
		standby := r.start("run")
		standby.untilMetric("drift_found_documents{missing", 1, 1)
		standby.untilMetric("drift_remaining_documents", 0, 0)
		standby.untilMetric("leader", 0, 0)
	})
}

func TestOnlyTheSuspendedIndexLags(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	r.createItems(3)
	r.configure(anyPort + "indexes: {ids: {table: items, columns: [id]}, names: {table: items, columns: [name], mappings: {properties: {name: {type: long}}}}}")
	d := r.start("run")
	d.untilMetric("failed_total{_names", 3, 3)
	d.untilMetric("failed_documents{_names", 3, 3)
	d.untilAnswers("/v1/failures", 200, "failed to parse field")
	r.exec("ALTER TABLE items DROP name")
	d.untilMetric("suspended{_names", 1, 1)
	d.untilMetric("lag_seconds{_names", 3, math.Inf(1))
	d.untilMetric("lag_seconds{_ids", 0, 0.5)
}

// Each term of such a leader ends too soon to measure anything.
func TestLeaderThatKeepsStartingOverIsStalled(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	r.createItems(3)
	r.configure(anyPort + itemsIndex + "stall_after: 1s")
	d := r.start("run")
	r.wait()
	r.exec("REVOKE REPLICATION SLAVE ON *.* FROM " + r.id)
	// Streams that were opened only for a look may linger, and end by themselves.
	r.until(func() error {
		var stream int
		r.must(r.db.QueryRowContext(r.ctx, "SELECT COALESCE(MAX(id), 0) FROM information_schema.processlist WHERE user = ? AND command LIKE 'Binlog Dump%'", r.id).Scan(&stream))
		if stream == 0 {
			return nil
		}
		_, err := r.db.ExecContext(r.ctx, fmt.Sprintf("KILL %d", stream))
		return errors.Join(err, errors.New("a stream was still open"))
	})
	r.exec("DELETE FROM items WHERE id = 1")
	d.untilMetric("lag_seconds", 5, math.Inf(1))
	d.untilAnswers("/healthz", 503, "stalled")
	r.exec("GRANT REPLICATION SLAVE ON *.* TO " + r.id)
	d.untilAnswers("/healthz", 200, "")
	r.wait()
	r.equal("items", itemsOracle)
}

func TestBusyJobDoesNotHideADeadFeed(t *testing.T) {
	t.Parallel()
	// On a shared server, other cases' commits would be progress.
	r := newRig(t, setup{server: privateMySQL(t, testenv.MySQLOptions{})})
	r.createItems(5000)
	r.configure(anyPort + itemsIndex + "stall_after: 2s\nscan: {max_rows_per_second: 100, page_size: 10}")
	d := r.start("run")
	d.untilMetric("job_rows", 1, 5000)
	r.trapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: regexp.MustCompile("SHOW (BINARY LOG|MASTER) STATUS")})
	d.untilAnswers("/healthz", 503, "reading changes from MySQL")
	if rows := d.untilMetric("job_rows", 0, 5000); rows == 5000 {
		r.failf("the stall showed only once the job had nothing left to write")
	}
}

func TestLagKeepsTheAgeOfWhatIsStillInKafka(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{kafka: true})
	r.createItems(2)
	r.configure(anyPort + itemsIndex)
	d := r.start("run")
	r.wait()
	first := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: "1"})
	r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: "2"})
	r.exec("DELETE FROM items WHERE id = 1")
	d.untilMetric("lag_seconds", 3, math.Inf(1))
	r.exec("DELETE FROM items WHERE id = 2")
	deleted := time.Now()
	d.untilMetric("lag_seconds", 7, math.Inf(1))
	first.Release()
	r.until(func() error {
		lag, age := d.untilMetric("lag_seconds", 0, math.Inf(1)), time.Since(deleted).Seconds()
		if lag < 2 {
			r.failf("the lag is %.1f s, with a change of %.1f s ago still held", lag, age)
		}
		if lag < 11 {
			return fmt.Errorf("the lag is only %.1f s", lag)
		}
		return nil
	})
}
