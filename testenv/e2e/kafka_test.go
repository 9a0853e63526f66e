package e2e

import (
	"encoding/json"
	"fmt"
	"strconv"
	"testing"

	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

func TestEventsAreKeyedByDocumentAndCompressed(t *testing.T) {
	const rows = 200
	inModes(t, []string{"kafka"}, func(r *rig) {
		r.createItems(rows)
		r.configure(itemsIndex)
		r.start("run")
		r.wait()
		r.exec("UPDATE items SET name = 'new'")
		r.wait()
		r.exec("DELETE FROM items WHERE id = 7")
		r.wait()
		r.equal("items", itemsOracle)

		// A topic also carries control records, whose keys are not documents' ids.
		live, scanned := map[string][]record{}, map[string][]record{}
		for i, byKey := range []map[string][]record{live, scanned} {
			for _, rec := range r.readTopic(r.topics()[i]) {
				byKey[rec.key] = append(byKey[rec.key], rec)
			}
		}
		for id := 1; id <= rows; id++ {
			key := strconv.Itoa(id)
			if len(scanned[key]) == 0 || len(live[key]) == 0 {
				r.failf("key %s has %d scanned and %d live records, want some of each", key, len(scanned[key]), len(live[key]))
			}
			for _, rec := range append(scanned[key], live[key]...) {
				if rec.partition != scanned[key][0].partition || !rec.compressed {
					r.failf("want every record of key %s compressed and in partition %d: %+v", key, scanned[key][0].partition, rec)
				}
			}
			r.must(sameJSON(fmt.Appendf(nil, `{"id":%d,"name":"old"}`, id), json.RawMessage(scanned[key][0].value)))
		}
		if last := live["7"][len(live["7"])-1]; last.value != "" {
			r.failf("the last record of a deleted document is %q, want no value", last.value)
		}
	})
}

func TestCaptureAndSinksRunApart(t *testing.T) {
	inModes(t, []string{"kafka"}, func(r *rig) {
		r.createItems(300)
		r.configure(itemsIndex)
		r.start("run", "--role", "capture")
		// With Kafka it is the broker's acknowledgement that confirms a row.
		r.untilSnapshot(func(job product.Job) bool { return job.Rows >= 300 })
		if written := len(r.writes("items")); written > 0 {
			r.failf("%d documents were written with no sink running", written)
		}
		if result, err := r.cli.Run(r.ctx, "wait", "--timeout", "1s"); err != nil || result.ExitCode != 1 {
			r.failf("wait with no sink: exit status %d, want 1 (error: %v)", result.ExitCode, err)
		}

		first := r.start("run", "--role", "sink")
		r.start("run", "--role", "sink")
		r.untilGroupHas(2)
		r.exec("UPDATE items SET name = 'two sinks'; DELETE FROM items WHERE id % 10 = 0")
		r.wait()
		r.equal("items", itemsOracle)

		first.stop()
		r.exec("UPDATE items SET name = 'one sink'; DELETE FROM items WHERE id % 10 = 1")
		r.wait()
		r.equal("items", itemsOracle)
	})
}

// Capture has passed the change, so only the sink's uncommitted offset still holds it.
func TestKilledSinkLosesNothing(t *testing.T) {
	inModes(t, []string{"kafka"}, func(r *rig) {
		r.createItems(50)
		r.configure(itemsIndex + shortLease)
		r.start("run", "--role", "capture")
		sink := r.start("run", "--role", "sink")
		r.wait()

		down := r.trapBulk(searchproxy.Rule{Action: searchproxy.Fail, Status: 503})
		r.exec("UPDATE items SET name = 'new'; DELETE FROM items WHERE id <= 5")
		r.must(down.Await(r.ctx, 5))
		sink.kill()
		down.Release()
		r.start("run", "--role", "sink")
		r.wait()
		r.equal("items", itemsOracle)
	})
}

func (r *rig) untilGroupHas(members int) {
	r.Helper()
	client := r.kafkaClient()
	r.until(func() error {
		res, err := client.DescribeGroups(r.ctx, &kafka.DescribeGroupsRequest{GroupIDs: []string{r.pipeline()}})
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
