package jobs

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

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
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
	*rig.Rig
	leader *rig.Daemon
	// commandPeak is the most memory that a command of the present step has had.
	commandPeak int64
}

func rebuildReplayVerify(r *rig.Rig, catalogue shop.Catalogue, writer *shop.Writer, perSecond int) {
	d := &drill{Rig: r}
	rows, products := catalogue.Products, r.Alias("products")
	victims := max(100, rows/100)
	d.step("fill MySQL", rows, func() {
		r.Must(catalogue.Load(r.Ctx, r.DB))
		r.Exec("SET sql_log_bin = 0; INSERT INTO categories (id, name) VALUES (1000, 'Apart');" + copyProducts(witnessBase, witnesses) +
			copyProducts(bystanderBase, bystanders) + copyProducts(victimBase, victims) + "SET sql_log_bin = 1")
	})
	r.Configure(rig.ShortLease + "indexes: {products: " + shop.JoinedIndex + "}")
	d.step("snapshot", rows, func() {
		d.leader = r.Start("run")
		r.Wait()
		d.commandPeak = d.peakOf(d.leader)
		d.leader.MustStop()
	})
	stopWriter := writer.Start(r.Ctx, perSecond)
	r.AtEnd(func(context.Context) error { return stopWriter() })
	stopSearcher := startSearcher(r, rows*9/10)

	remapped := rig.ShortLease + "indexes: {products: " + strings.Replace(shop.JoinedIndex, "{", "{mappings: {properties: {sku: {type: text, analyzer: whitespace}}}, ", 1) + "}\n"
	d.step("rebuild, killed once", rows, func() {
		// The limit leaves a small rebuild time to be killed, and does not slow a large one.
		r.Configuref("%sscan: {page_size: %d, max_rows_per_second: %d}", remapped, min(2000, rows/20), rows/8)
		d.leader = r.Start("run")
		r.Wait()
		r.Configure(remapped)
		rebuild := r.Launch("rebuild", products)
		r.UntilJob("rebuild", func(job rig.ListedJob) bool { return job.Rows >= rows/3 })
		d.commandPeak = max(d.peakOf(rebuild), d.peakOf(d.leader))
		rebuild.MustKill()
		d.leader.MustKill()
		job := r.UntilJob("rebuild", func(rig.ListedJob) bool { return true })
		r.ServedBy("products", 1)
		r.Logf("killed at row %d", job.Rows)
		d.leader = r.Start("run")
		r.Wait()
		d.command(0, "the alias now points to|was done", "jobs", "resume", job.ID, "--wait")
	})
	r.ServedBy("products", 2)
	r.EngineSays(`"analyzer":"whitespace"`, "GET", "/"+products+"/_mapping/field/sku", "")

	from := time.Now().Format(time.RFC3339)
	loseChanges(r, victims)
	r.EngineSays(`"errors":false`, "POST", "/"+products+"/_bulk", fmt.Sprintf(`{"delete": {"_id": "%d"}}
{"delete": {"_id": "%d"}}
{"index": {"_id": "%d"}}
{"title": "edited"}
{"index": {"_id": "%d"}}
{"title": "never in MySQL"}
`, bystanderBase+1, bystanderBase+2, bystanderBase+3, bystanderBase))
	// No outcome follows the rows, so it went by the binlog and did not reconcile.
	d.step("replay", victims, func() { d.command(0, `done: [\d,]+ rows\n`, "replay", products, "--from", from) })

	d.step("verify", rows, func() {
		var result struct{ Indexes map[string]rig.VerifyReport }
		r.Must(json.Unmarshal([]byte(d.command(3, "differs from MySQL", "verify", "--json")), &result))
		report := result.Indexes[products]
		var found []string
		for _, sample := range report.Samples {
			found = append(found, sample.ID+" "+sample.Kind)
		}
		slices.Sort(found)
		want := []string{"2000000000 orphaned", "2000000001 missing", "2000000002 missing", "2000000003 stale"}
		if !slices.Equal(found, want) || report.Missing+report.Stale+report.Orphaned != len(want) || report.Checked < rows*9/10 {
			r.Failf("verify reports %+v, want just %q", report, want)
		}
	})

	d.step("rollback", 0, func() { d.command(0, "-000001", "rollback", products) })
	r.ServedBy("products", 1)
	untilMoreCommits(r, writer, 10)
	r.Must(stopWriter())
	r.Wait()
	r.Must(stopSearcher())
	r.Logf("the writer made %d commits", writer.Commits())

	// Both generations are still followed, so each is compared once, at rest.
	d.step("oracle, rolled back", rows, func() { r.Equal("products", shop.JoinedOracle) })
	d.step("oracle, rebuilt and replayed", rows, func() {
		r.Tidemark("rollback", products)
		r.ServedBy("products", 2)
		if report := r.Compare("products", shop.JoinedOracle); report.Missing != 2 || report.Stale != 1 || report.Orphaned != 1 {
			r.Failf("want just what verify found: %v", report.Err())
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
func loseChanges(r *rig.Rig, victims int) {
	var undo strings.Builder
	for ids := range slices.Chunk(idsAbove(victimBase, victims), 2000) {
		sources, err := r.Engine.Find(r.Ctx, r.Alias("products"), ids...)
		r.Must(err)
		for _, id := range ids {
			fmt.Fprintf(&undo, "{\"index\": {\"_id\": %q}}\n%s\n", id, sources[id])
		}
	}
	r.Exec(fmt.Sprintf(`UPDATE products SET price = price + 1 WHERE id > %[1]d AND id %% 5 = 0;
		UPDATE products SET stock = stock + 1, updated_at = updated_at WHERE id > %[1]d AND id %% 5 = 1;
		UPDATE variants SET stock = 2 WHERE id > %[1]d AND id %% 5 = 2;
		DELETE FROM variants WHERE id > %[1]d AND id %% 5 = 3;
		DELETE FROM products WHERE id > %[1]d AND id %% 5 = 4`, victimBase))
	r.Wait()
	r.EngineSays(`"errors":false`, "POST", "/"+r.Alias("products")+"/_bulk?refresh=true", undo.String())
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
func startSearcher(r *rig.Rig, atLeast int) (stop func() error) {
	ids, stopping, result := idsAbove(witnessBase, witnesses), make(chan struct{}), make(chan error, 1)
	searches := 0
	go func() {
		for ; ; searches++ {
			found, findErr := r.Engine.Find(r.Ctx, r.Alias("products"), ids...)
			count, countErr := r.Engine.Count(r.Ctx, r.Alias("products"))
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
	r.AtEnd(func(context.Context) error { return stop() })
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
		d.Failf("%s: peak RSS was %d MiB, want under %d", name, peak>>20, drillMemoryLimit>>20)
	}
}

// command samples a command's peak memory until it ends, and returns its output.
func (d *drill) command(code int, pattern string, args ...string) string {
	d.Helper()
	process := d.Launch(args...)
	for {
		select {
		case <-process.Exited():
		case <-d.Ctx.Done():
		case <-time.After(20 * time.Millisecond):
			d.commandPeak = max(d.commandPeak, d.peakOf(process))
			continue
		}
		return process.EndsWith(code, pattern).Stdout
	}
}

// peakOf is zero for a process that has ended, and where memory cannot be measured.
func (d *drill) peakOf(process *rig.Daemon) int64 {
	if process == nil {
		return 0
	}
	peak, err := process.PeakRSS()
	if err != nil && !process.Ending.Load() && !errors.Is(err, errors.ErrUnsupported) {
		d.Must(err)
	}
	return peak
}
