package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

var (
	markHeader  = regexp.MustCompile(`^1 mark \d+$`)
	eventHeader = regexp.MustCompile(`^1 (put|delete) \d+ \S+items-000001$`)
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

		byKey, marked := map[string][]record{}, map[int]bool{}
		for _, rec := range r.readTopic(r.pipeline()) {
			switch {
			case markHeader.MatchString(rec.header):
				marked[rec.partition] = true
			case !eventHeader.MatchString(rec.header) || !marked[rec.partition]:
				r.failf("want an event's header, after its partition's mark: %+v", rec)
			default:
				byKey[rec.key] = append(byKey[rec.key], rec)
			}
		}
		for id := 1; id <= rows; id++ {
			records := byKey[strconv.Itoa(id)]
			if len(records) < 2 {
				r.failf("key %d has %d records, want the scan's and the update's", id, len(records))
			}
			for _, rec := range records {
				if rec.partition != records[0].partition || !rec.compressed {
					r.failf("want every record of key %d compressed and in partition %d: %+v", id, records[0].partition, rec)
				}
			}
			r.must(sameJSON(fmt.Appendf(nil, `{"id":%d,"name":"old"}`, id), json.RawMessage(records[0].value)))
		}
		if last := byKey["7"][len(byKey["7"])-1]; last.value != "" || !strings.HasPrefix(last.header, "1 delete ") {
			r.failf("the last record of a deleted document is %+v, want a delete with no value", last)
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
