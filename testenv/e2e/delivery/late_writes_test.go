package delivery

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// This index forgets a delete at once, as any does when its shard restarts.
const forgetfulIndex = "indexes: {items: {table: items, exclude: [updated_at], settings: {gc_deletes: 0s}}}\n" + rig.ShortLease

// A put is delayed until its document has been deleted and the delete forgotten.
func TestLateWriteIsUndone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		rig.Setup
		config string
		// lose has the writer lose track of the put, and returns what is left to do once it has landed.
		lose func(r *rig.Rig, writer *rig.Daemon) func()
	}{
		"timed out":   {config: "elasticsearch: {request_timeout: 3s}", lose: func(*rig.Rig, *rig.Daemon) func() { return func() {} }},
		"killed":      {lose: rig.KillWriter},
		"sink killed": {Setup: rig.Setup{Kafka: true}, lose: rig.KillWriter},
		"frozen": {lose: func(r *rig.Rig, writer *rig.Daemon) func() {
			r.Must(writer.Signal(syscall.SIGSTOP))
			r.Start("run")
			return func() { r.Must(writer.Signal(syscall.SIGCONT)) }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, c.Setup)
			r.CreateItems(3)
			r.Configure(forgetfulIndex + c.config)
			writer := r.Start("run")
			r.Wait()
			late := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Delay, ID: "1", Times: 1})
			defer late.Release()
			r.Exec("UPDATE items SET name = 'late' WHERE id = 1")
			r.Must(late.Await(r.Ctx, 1))
			afterwards := c.lose(r, writer)
			r.Exec("DELETE FROM items WHERE id = 1")
			r.Wait()
			untilDeleteIsForgotten(r)
			puts := putsOf(r, "1")
			late.Release()
			r.Until(func() error {
				if putsOf(r, "1") == puts {
					return fmt.Errorf("the put has not landed")
				}
				return nil
			})
			afterwards()
			r.Wait()
			r.Equal("items", rig.ItemsOracle)
			r.NeverReconciled()
		})
	}
}

func putsOf(r *rig.Rig, id string) (puts int) {
	for _, write := range r.Writes("items")[id] {
		if write.Op == "index" {
			puts++
		}
	}
	return puts
}

// untilDeleteIsForgotten waits for the engine's coarse clock to pass all deletes
// so far, by trying one of its own.
func untilDeleteIsForgotten(r *rig.Rig) {
	r.Helper()
	remove := func(version int) (int, error) {
		status, _, err := r.Engine.Do(r.Ctx, "DELETE", fmt.Sprintf("/%s/_doc/probe?version_type=external&version=%d", r.Alias("items"), version), nil)
		return status, err
	}
	_, err := remove(2)
	r.Must(err)
	r.Until(func() error {
		status, err := remove(1)
		if err == nil && status != http.StatusNotFound {
			err = fmt.Errorf("an older write still gets status %d", status)
		}
		return err
	})
}

func TestResetOffsetsBringNoDeletedDocumentBack(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		r.CreateItems(3)
		r.Configure(forgetfulIndex + "kafka: {partitions: 1}")
		r.Tidemark("run", "--once")
		// More events than a sink takes at once part the put from its delete.
		r.Exec(`INSERT INTO items (id, name) WITH RECURSIVE d (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM d WHERE n < 80)
			SELECT 100 * a.n + b.n, LEFT(SHA2(RAND(), 256), 32) FROM d a, d b`)
		r.Tidemark("run", "--once")
		r.Exec("DELETE FROM items WHERE id = 1")
		r.Tidemark("run", "--once")
		res, err := r.KafkaClient().OffsetCommit(r.Ctx, &kafka.OffsetCommitRequest{
			GroupID: r.Pipeline(), GenerationID: -1, Topics: map[string][]kafka.OffsetCommit{r.Pipeline(): {{Offset: 0}}},
		})
		r.Must(err)
		r.Must(res.Topics[r.Pipeline()][0].Error)
		r.Tidemark("run", "--once")
		if puts := putsOf(r, "1"); puts != 1 || putsOf(r, "2") != 2 {
			r.Failf("the deleted document was put %d times and another %d, want 1 and 2", puts, putsOf(r, "2"))
		}
		r.Equal("items", rig.ItemsOracle)
		r.NeverReconciled()
	})
}
