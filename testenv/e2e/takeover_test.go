package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

const (
	standingBy = "standing by"
	applying   = "applying events from Kafka"
)

func TestThreeProcessesShareTheWorkAndTakeOver(t *testing.T) {
	inModes(t, []string{"kafka"}, func(r *rig) {
		r.createItems(200)
		r.configure(itemsIndex)
		killed := r.start("run")
		r.wait()
		others := []*daemon{r.start("run"), r.start("run")}
		for _, d := range others {
			d.untilLogged(standingBy, 1)
		}
		r.untilPartitionsAreShared(3)
		change := func(n int) {
			r.exec(fmt.Sprintf("UPDATE items SET name = 'change %d'; DELETE FROM items WHERE id %% 10 = %[1]d", n))
			r.wait()
		}
		change(1)
		r.equal("items", itemsOracle)

		// A takeover waits for the lease and for Kafka's shorter session, side by side.
		state := "/" + r.pipeline() + "/_source/state"
		r.engineSays(`"duration_ns":10000000000\b`, "GET", state, "")
		began := time.Now()
		killed.kill()
		change(2)
		r.Logf("a change was searchable %s after kill -9", time.Since(began).Round(time.Millisecond))
		r.equal("items", itemsOracle)

		leader := r.leader()
		leads := func(d *daemon) bool { return strings.Contains(d.Log(), "id="+leader.ID) }
		if leads(others[1]) {
			slices.Reverse(others)
		}
		if !leads(others[0]) || strings.Contains(others[1].Log(), " epoch=") {
			r.failf("want just one of the standbys to have led, as %s", leader.ID)
		}

		began = time.Now()
		others[0].stop()
		// It has left nothing that the last process would have to wait out.
		if now := r.status().Leader; now != nil && now.ID == leader.ID {
			r.failf("the lease was not given up: %+v", *now)
		}
		if members := r.groupMembers(); len(members) > 1 {
			r.failf("the group was not left: %+v", members)
		}
		change(3)
		r.Logf("a change was searchable %s after SIGTERM", time.Since(began).Round(time.Millisecond))
		r.equal("items", itemsOracle)
		r.neverReconciled()
	})
}

// The leader wakes with a row in hand that has since been deleted.
func TestFrozenLeaderDoesNoHarm(t *testing.T) {
	inModes(t, []string{"plain", "kafka"}, func(r *rig) {
		r.createItems(3)
		r.configure(itemsIndex + shortLease)
		frozen := r.start("run")
		r.wait()

		read := r.trapQuery(mysqlproxy.Rule{Action: mysqlproxy.HoldReply, Match: readQuery, Times: 1})
		r.exec("UPDATE items SET name = 'stale' WHERE id = 1")
		r.must(read.Await(r.ctx, 1))
		r.must(frozen.Signal(syscall.SIGSTOP))
		r.exec("DELETE FROM items WHERE id = 1")
		r.start("run")
		r.wait()
		successor := r.leader()

		read.Release()
		r.must(frozen.Signal(syscall.SIGCONT))
		frozen.untilLogged(standingBy, 1)
		r.exec("UPDATE items SET name = 'new'")
		r.wait()
		r.equal("items", itemsOracle)
		r.sentInOrder("items", "1")
		if now := r.leader(); now != successor {
			r.failf("%+v took the lease from %+v", now, successor)
		}
	})
}

// The sink wakes with an event in hand, for a document that has since been deleted.
func TestFrozenSinkDoesNoHarm(t *testing.T) {
	inModes(t, []string{"kafka"}, func(r *rig) {
		r.createItems(3)
		r.configure(itemsIndex + "stall_after: 1s")
		r.start("run", "--role", "capture")
		frozen := r.start("run", "--role", "sink")
		r.wait()

		inFlight := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: "1", Times: 1})
		r.exec("UPDATE items SET name = 'in flight' WHERE id = 1")
		r.must(inFlight.Await(r.ctx, 1))
		r.exec("UPDATE items SET name = 'read ahead' WHERE id = 1")
		r.untilPublished("1", "read ahead")
		r.untilStalledAt(applying)
		r.must(frozen.Signal(syscall.SIGSTOP))
		inFlight.Release()

		r.exec("DELETE FROM items WHERE id = 1")
		r.start("run", "--role", "sink")
		r.wait()
		r.must(frozen.Signal(syscall.SIGCONT))
		r.untilPartitionsAreShared(2)
		r.exec("UPDATE items SET name = 'new'")
		r.wait()
		r.equal("items", itemsOracle)
		r.sentInOrder("items", "1")
		r.neverReconciled()
	})
}

// sentInOrder requires that no write of a document followed a newer one. The
// engine would refuse that too, but only while it remembers a delete.
func (r *rig) sentInOrder(index, id string) {
	r.Helper()
	history := r.writes(index)[id]
	if len(history) < 2 || !slices.IsSortedFunc(history, func(a, b searchproxy.Write) int { return int(a.Version - b.Version) }) {
		r.failf("want several writes of %q, with no version below an earlier one: %+v", id, history)
	}
}

func (r *rig) groupMembers() []kafka.DescribeGroupsResponseMember {
	r.Helper()
	res, err := r.kafkaClient().DescribeGroups(r.ctx, &kafka.DescribeGroupsRequest{GroupIDs: []string{r.pipeline()}})
	r.must(err)
	r.must(res.Groups[0].Error)
	return res.Groups[0].Members
}

func (r *rig) untilPartitionsAreShared(sinks int) {
	r.Helper()
	r.untilGroupHas(sinks)
	r.until(func() error {
		for _, member := range r.groupMembers() {
			if topics := member.MemberAssignments.Topics; len(topics) == 0 || len(topics[0].Partitions) == 0 {
				return fmt.Errorf("sink %s has no partition", member.MemberID)
			}
		}
		return nil
	})
}
