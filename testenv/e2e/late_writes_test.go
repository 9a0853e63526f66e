package e2e

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// This index forgets a delete at once, as any does when its shard restarts.
const forgetfulIndex = "indexes: {items: {table: items, exclude: [updated_at], settings: {gc_deletes: 0s}}}\n" + shortLease

// A put is delayed until its document has been deleted and the delete forgotten.
func TestLateWriteIsUndone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setup
		config string
		// lose has the writer lose track of the put, and returns what is left to do once it has landed.
		lose func(r *rig, writer *daemon) func()
	}{
		"timed out":   {config: "elasticsearch: {request_timeout: 3s}", lose: func(*rig, *daemon) func() { return func() {} }},
		"killed":      {lose: killWriter},
		"sink killed": {setup: setup{kafka: true}, lose: killWriter},
		"frozen": {lose: func(r *rig, writer *daemon) func() {
			r.must(writer.Signal(syscall.SIGSTOP))
			r.start("run")
			return func() { r.must(writer.Signal(syscall.SIGCONT)) }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, c.setup)
			r.createItems(3)
			r.configure(forgetfulIndex + c.config)
			writer := r.start("run")
			r.wait()
			late := r.trapBulk(searchproxy.Rule{Action: searchproxy.Delay, ID: "1", Times: 1})
			defer late.Release()
			r.exec("UPDATE items SET name = 'late' WHERE id = 1")
			r.must(late.Await(r.ctx, 1))
			afterwards := c.lose(r, writer)
			r.exec("DELETE FROM items WHERE id = 1")
			r.wait()
			r.untilDeleteIsForgotten()
			puts := r.putsOf("1")
			late.Release()
			r.until(func() error {
				if r.putsOf("1") == puts {
					return fmt.Errorf("the put has not landed")
				}
				return nil
			})
			afterwards()
			r.wait()
			r.equal("items", itemsOracle)
			r.neverReconciled()
		})
	}
}

func killWriter(r *rig, writer *daemon) func() {
	writer.kill()
	r.start("run")
	return func() {}
}

func (r *rig) putsOf(id string) (puts int) {
	for _, write := range r.writes("items")[id] {
		if write.Op == "index" {
			puts++
		}
	}
	return puts
}

// untilDeleteIsForgotten waits for the engine's coarse clock to pass all deletes
// so far, by trying one of its own.
func (r *rig) untilDeleteIsForgotten() {
	r.Helper()
	remove := func(version int) (int, error) {
		status, _, err := r.engine.Do(r.ctx, "DELETE", fmt.Sprintf("/%s/_doc/probe?version_type=external&version=%d", r.alias("items"), version), nil)
		return status, err
	}
	_, err := remove(2)
	r.must(err)
	r.until(func() error {
		status, err := remove(1)
		if err == nil && status != http.StatusNotFound {
			err = fmt.Errorf("an older write still gets status %d", status)
		}
		return err
	})
}

func TestResetOffsetsBringNoDeletedDocumentBack(t *testing.T) {
	inModes(t, []string{"kafka"}, func(r *rig) {
		r.createItems(3)
		r.configure(forgetfulIndex + "kafka: {partitions: 1}")
		r.tidemark("run", "--once")
		// More events than a sink takes at once part the put from its delete.
		r.exec(`INSERT INTO items (id, name) WITH RECURSIVE d (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM d WHERE n < 80)
			SELECT 100 * a.n + b.n, LEFT(SHA2(RAND(), 256), 32) FROM d a, d b`)
		r.tidemark("run", "--once")
		r.exec("DELETE FROM items WHERE id = 1")
		r.tidemark("run", "--once")
		res, err := r.kafkaClient().OffsetCommit(r.ctx, &kafka.OffsetCommitRequest{
			GroupID: r.pipeline(), GenerationID: -1, Topics: map[string][]kafka.OffsetCommit{r.pipeline(): {{Offset: 0}}},
		})
		r.must(err)
		r.must(res.Topics[r.pipeline()][0].Error)
		r.tidemark("run", "--once")
		if puts := r.putsOf("1"); puts != 1 || r.putsOf("2") != 2 {
			r.failf("the deleted document was put %d times and another %d, want 1 and 2", puts, r.putsOf("2"))
		}
		r.equal("items", itemsOracle)
		r.neverReconciled()
	})
}
