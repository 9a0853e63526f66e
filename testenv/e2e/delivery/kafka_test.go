package delivery

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

var (
	markHeader  = regexp.MustCompile(`^1 mark \d+$`)
	eventHeader = regexp.MustCompile(`^1 (put|delete) \d+ \S+items-000001$`)
)

func TestEventsAreKeyedByDocumentAndCompressed(t *testing.T) {
	const rows = 200
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		r.CreateItems(rows)
		r.Configure(rig.ItemsIndex)
		r.Start("run")
		r.Wait()
		r.Exec("UPDATE items SET name = 'new'")
		r.Wait()
		r.Exec("DELETE FROM items WHERE id = 7")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)

		byKey, marked := map[string][]rig.Record{}, map[int]bool{}
		for _, rec := range r.ReadTopic(r.Pipeline()) {
			switch {
			case markHeader.MatchString(rec.Header):
				marked[rec.Partition] = true
			case !eventHeader.MatchString(rec.Header) || !marked[rec.Partition]:
				r.Failf("want an event's header, after its partition's mark: %+v", rec)
			default:
				byKey[rec.Key] = append(byKey[rec.Key], rec)
			}
		}
		for id := 1; id <= rows; id++ {
			records := byKey[strconv.Itoa(id)]
			if len(records) < 2 {
				r.Failf("key %d has %d records, want the scan's and the update's", id, len(records))
			}
			for _, rec := range records {
				if rec.Partition != records[0].Partition || !rec.Compressed {
					r.Failf("want every record of key %d compressed and in partition %d: %+v", id, records[0].Partition, rec)
				}
			}
			r.Must(rig.SameJSON(fmt.Appendf(nil, `{"id":%d,"name":"old"}`, id), json.RawMessage(records[0].Value)))
		}
		if last := byKey["7"][len(byKey["7"])-1]; last.Value != "" || !strings.HasPrefix(last.Header, "1 delete ") {
			r.Failf("the last record of a deleted document is %+v, want a delete with no value", last)
		}
	})
}

func TestCaptureAndSinksRunApart(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		r.CreateItems(300)
		r.Configure(rig.ItemsIndex)
		r.Start("run", "--role", "capture")
		// With Kafka it is the broker's acknowledgement that confirms a row.
		r.UntilSnapshot(func(job product.Job) bool { return job.Rows >= 300 })
		if written := len(r.Writes("items")); written > 0 {
			r.Failf("%d documents were written with no sink running", written)
		}
		if result, err := r.CLI.Run(r.Ctx, "wait", "--timeout", "1s"); err != nil || result.ExitCode != 1 {
			r.Failf("wait with no sink: exit status %d, want 1 (error: %v)", result.ExitCode, err)
		}

		first := r.Start("run", "--role", "sink")
		r.Start("run", "--role", "sink")
		untilGroupHas(r, 2)
		r.Exec("UPDATE items SET name = 'two sinks'; DELETE FROM items WHERE id % 10 = 0")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)

		first.MustStop()
		r.Exec("UPDATE items SET name = 'one sink'; DELETE FROM items WHERE id % 10 = 1")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
	})
}

// Capture has passed the change, so only the sink's uncommitted offset still holds it.
func TestKilledSinkLosesNothing(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		r.CreateItems(50)
		r.Configure(rig.ItemsIndex + rig.ShortLease)
		r.Start("run", "--role", "capture")
		sink := r.Start("run", "--role", "sink")
		r.Wait()

		down := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Fail, Status: 503})
		r.Exec("UPDATE items SET name = 'new'; DELETE FROM items WHERE id <= 5")
		r.Must(down.Await(r.Ctx, 5))
		sink.MustKill()
		down.Release()
		r.Start("run", "--role", "sink")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
	})
}

func untilGroupHas(r *rig.Rig, members int) {
	r.Helper()
	client := r.KafkaClient()
	r.Until(func() error {
		res, err := client.DescribeGroups(r.Ctx, &kafka.DescribeGroupsRequest{GroupIDs: []string{r.Pipeline()}})
		if err != nil {
			return err
		}
		group := res.Groups[0]
		if group.Error == nil && (group.GroupState != "Stable" || len(group.Members) != members) {
			return fmt.Errorf("the group is %s with %d members, want %d", group.GroupState, len(group.Members), members)
		}
		return group.Error
	})
}
