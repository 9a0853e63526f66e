package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/shop"
)

// The drill adds products with ids that the writer never picks. Witnesses never
// change, victims change and are damaged, and bystanders are only damaged.
const (
	witnessBase, witnesses    = 1_000_000_000, 100
	bystanderBase, bystanders = 2_000_000_000, 10
	victimBase                = 3_000_000_000
	drillMemoryLimit          = 192 << 20
)

// drill is a rig that times its steps and watches their memory.
type drill struct {
	*rig
	leader *daemon
	// commandPeak is the most memory that a command of the present step has had.
	commandPeak int64
}

func (r *rig) rebuildReplayVerify(catalogue shop.Catalogue, writer *shop.Writer, perSecond int) {
	d := &drill{rig: r}
	rows, products := catalogue.Products, r.alias("products")
	victims := max(100, rows/100)
	d.step("fill MySQL", rows, func() {
		r.must(catalogue.Load(r.ctx, r.db))
		r.exec("SET sql_log_bin = 0; INSERT INTO categories (id, name) VALUES (1000, 'Apart');" + copyProducts(witnessBase, witnesses) +
			copyProducts(bystanderBase, bystanders) + copyProducts(victimBase, victims) + "SET sql_log_bin = 1")
	})
	r.configure(shortLease + "indexes: {products: " + shop.JoinedIndex + "}")
	d.step("snapshot", rows, func() {
		d.leader = r.start("run")
		r.wait()
		d.commandPeak = d.peakOf(d.leader)
		d.leader.stop()
	})
	stopWriter := writer.Start(r.ctx, perSecond)
	r.atEnd(func(context.Context) error { return stopWriter() })
	stopSearcher := r.startSearcher(rows * 9 / 10)

	remapped := shortLease + "indexes: {products: " + strings.Replace(shop.JoinedIndex, "{", "{mappings: {properties: {sku: {type: text, analyzer: whitespace}}}, ", 1) + "}\n"
	d.step("rebuild, killed once", rows, func() {
		// The limit leaves a small rebuild time to be killed, and does not slow a large one.
		r.configuref("%sscan: {page_size: %d, max_rows_per_second: %d}", remapped, min(2000, rows/20), rows/8)
		d.leader = r.start("run")
		r.wait()
		r.configure(remapped)
		rebuild := r.launch("rebuild", products)
		r.untilJob("rebuild", func(job listedJob) bool { return job.Rows >= rows/3 })
		d.commandPeak = max(d.peakOf(rebuild), d.peakOf(d.leader))
		rebuild.kill()
		d.leader.kill()
		job := r.untilJob("rebuild", func(listedJob) bool { return true })
		r.servedBy("products", 1)
		r.Logf("killed at row %d", job.Rows)
		d.leader = r.start("run")
		r.wait()
		d.command(0, "the alias now points to|was done", "jobs", "resume", job.ID, "--wait")
	})
	r.servedBy("products", 2)
	r.engineSays(`"analyzer":"whitespace"`, "GET", "/"+products+"/_mapping/field/sku", "")

	from := time.Now().Format(time.RFC3339)
	r.loseChanges(victims)
	r.engineSays(`"errors":false`, "POST", "/"+products+"/_bulk", fmt.Sprintf(`{"delete": {"_id": "%d"}}
{"delete": {"_id": "%d"}}
{"index": {"_id": "%d"}}
{"title": "edited"}
{"index": {"_id": "%d"}}
{"title": "never in MySQL"}
`, bystanderBase+1, bystanderBase+2, bystanderBase+3, bystanderBase))
	// No outcome follows the rows, so it went by the binlog and did not reconcile.
	d.step("replay", victims, func() { d.command(0, `done: [\d,]+ rows\n`, "replay", products, "--from", from) })

	d.step("verify", rows, func() {
		var result struct{ Indexes map[string]verifyReport }
		r.must(json.Unmarshal([]byte(d.command(3, "differs from MySQL", "verify", "--json")), &result))
		report := result.Indexes[products]
		var found []string
		for _, sample := range report.Samples {
			found = append(found, sample.ID+" "+sample.Kind)
		}
		slices.Sort(found)
		want := []string{"2000000000 orphaned", "2000000001 missing", "2000000002 missing", "2000000003 stale"}
		if !slices.Equal(found, want) || report.Missing+report.Stale+report.Orphaned != len(want) || report.Checked < rows*9/10 {
			r.failf("verify reports %+v, want just %q", report, want)
		}
	})

	d.step("rollback", 0, func() { d.command(0, "-000001", "rollback", products) })
	r.servedBy("products", 1)
	r.untilMoreCommits(writer, 10)
	r.must(stopWriter())
	r.wait()
	r.must(stopSearcher())
	r.Logf("the writer made %d commits", writer.Commits())

	// Both generations are still followed, so each is compared once, at rest.
	d.step("oracle, rolled back", rows, func() { r.equal("products", shop.JoinedOracle) })
	d.step("oracle, rebuilt and replayed", rows, func() {
		r.tidemark("rollback", products)
		r.servedBy("products", 2)
		if report := r.compare("products", shop.JoinedOracle); report.Missing != 2 || report.Stale != 1 || report.Orphaned != 1 {
			r.failf("want just what verify found: %v", report.Err())
		}
	})
}

// copyProducts is SQL that copies the first products, with their times, to ids above
// base, and gives each a variant. They share no row with what the writer changes.
func copyProducts(base, count int) string {
	return fmt.Sprintf(`INSERT INTO products SELECT id + %[1]d, sku, title, description, NULL, 1000, price, stock, status, attributes, updated_at
			FROM products WHERE id <= %[2]d;
		INSERT INTO variants SELECT id + %[1]d, id + %[1]d, 0, 'M', 1, updated_at FROM products WHERE id <= %[2]d;`, base, count)
}

// loseChanges changes the victims in five ways, then puts the index back as it was.
func (r *rig) loseChanges(victims int) {
	var undo strings.Builder
	for ids := range slices.Chunk(idsAbove(victimBase, victims), 2000) {
		sources, err := r.engine.Find(r.ctx, r.alias("products"), ids...)
		r.must(err)
		for _, id := range ids {
			fmt.Fprintf(&undo, "{\"index\": {\"_id\": %q}}\n%s\n", id, sources[id])
		}
	}
	r.exec(fmt.Sprintf(`UPDATE products SET price = price + 1 WHERE id > %[1]d AND id %% 5 = 0;
		UPDATE products SET stock = stock + 1, updated_at = updated_at WHERE id > %[1]d AND id %% 5 = 1;
		UPDATE variants SET stock = 2 WHERE id > %[1]d AND id %% 5 = 2;
		DELETE FROM variants WHERE id > %[1]d AND id %% 5 = 3;
		DELETE FROM products WHERE id > %[1]d AND id %% 5 = 4`, victimBase))
	r.wait()
	r.engineSays(`"errors":false`, "POST", "/"+r.alias("products")+"/_bulk?refresh=true", undo.String())
}

func idsAbove(base, count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = strconv.Itoa(base + 1 + i)
	}
	return ids
}

// startSearcher requires every search to find all the witnesses, in an index of at
// least so many documents.
func (r *rig) startSearcher(atLeast int) (stop func() error) {
	ids, stopping, result := idsAbove(witnessBase, witnesses), make(chan struct{}), make(chan error, 1)
	searches := 0
	go func() {
		for ; ; searches++ {
			found, findErr := r.engine.Find(r.ctx, r.alias("products"), ids...)
			count, countErr := r.engine.Count(r.ctx, r.alias("products"))
			if err := errors.Join(findErr, countErr); err != nil || len(found) != witnesses || count < atLeast {
				result <- errors.Join(fmt.Errorf("search %d found %d of %d witnesses among %d documents", searches, len(found), witnesses, count), err)
				return
			}
			select {
			case <-stopping:
				result <- nil
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	}()
	stop = sync.OnceValue(func() error {
		close(stopping)
		err := <-result
		r.Logf("%d searches succeeded", searches)
		return err
	})
	r.atEnd(func(context.Context) error { return stop() })
	return stop
}

func (d *drill) step(name string, rows int, do func()) {
	d.Helper()
	began := time.Now()
	d.commandPeak = 0
	do()
	took, peak := time.Since(began), max(d.commandPeak, d.peakOf(d.leader))
	d.Logf("%-28s %7.1fs %8.0f rows/s   peak RSS %5.1f MiB", name, took.Seconds(), float64(rows)/took.Seconds(), float64(peak)/(1<<20))
	if peak >= drillMemoryLimit {
		d.failf("%s: peak RSS was %d MiB, want under %d", name, peak>>20, drillMemoryLimit>>20)
	}
}

// command samples a command's peak memory until it ends, and returns its output.
func (d *drill) command(code int, pattern string, args ...string) string {
	d.Helper()
	process := d.launch(args...)
	for {
		select {
		case <-process.Exited():
		case <-d.ctx.Done():
		case <-time.After(20 * time.Millisecond):
			d.commandPeak = max(d.commandPeak, d.peakOf(process))
			continue
		}
		return process.endsWith(code, pattern).Stdout
	}
}

// peakOf is zero for a process that has ended, and where memory cannot be measured.
func (d *drill) peakOf(process *daemon) int64 {
	if process == nil {
		return 0
	}
	peak, err := process.PeakRSS()
	if err != nil && !process.ending.Load() && !errors.Is(err, errors.ErrUnsupported) {
		d.must(err)
	}
	return peak
}
