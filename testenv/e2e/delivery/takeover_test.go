package delivery

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

const (
	standingBy = "standing by"
	applying   = "applying events from Kafka"
)

func TestThreeProcessesShareTheWorkAndTakeOver(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		r.CreateItems(200)
		r.Configure(rig.ItemsIndex)
		killed := r.Start("run")
		r.Wait()
		others := []*rig.Daemon{r.Start("run"), r.Start("run")}
		for _, d := range others {
			d.UntilLogged(standingBy, 1)
		}
		untilPartitionsAreShared(r, 3)
		change := func(n int) {
			r.Exec(fmt.Sprintf("UPDATE items SET name = 'change %d'; DELETE FROM items WHERE id %% 10 = %[1]d", n))
			r.Wait()
		}
		change(1)
		r.Equal("items", rig.ItemsOracle)

		// A takeover waits for the lease and for Kafka's shorter session, side by side.
		state := "/" + r.Pipeline() + "/_source/state"
		r.EngineSays(`"duration_ns":10000000000\b`, "GET", state, "")
		began := time.Now()
		killed.MustKill()
		change(2)
		r.Logf("a change was searchable %s after kill -9", time.Since(began).Round(time.Millisecond))
		r.Equal("items", rig.ItemsOracle)

		leader := r.Leader()
		leads := func(d *rig.Daemon) bool { return strings.Contains(d.Log(), "id="+leader.ID) }
		if leads(others[1]) {
			slices.Reverse(others)
		}
		if !leads(others[0]) || strings.Contains(others[1].Log(), " epoch=") {
			r.Failf("want just one of the standbys to have led, as %s", leader.ID)
		}

		began = time.Now()
		others[0].MustStop()
		// It has left nothing that the last process would have to wait out.
		if now := r.Status().Leader; now != nil && now.ID == leader.ID {
			r.Failf("the lease was not given up: %+v", *now)
		}
		if members := groupMembers(r); len(members) > 1 {
			r.Failf("the group was not left: %+v", members)
		}
		change(3)
		r.Logf("a change was searchable %s after SIGTERM", time.Since(began).Round(time.Millisecond))
		r.Equal("items", rig.ItemsOracle)
		r.NeverReconciled()
	})
}

// The leader wakes with a row in hand that has since been deleted.
func TestFrozenLeaderDoesNoHarm(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		r.CreateItems(3)
		r.Configure(rig.ItemsIndex + rig.ShortLease)
		frozen := r.Start("run")
		r.Wait()

		read := r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.HoldReply, Match: rig.ReadQuery, Times: 1})
		r.Exec("UPDATE items SET name = 'stale' WHERE id = 1")
		r.Must(read.Await(r.Ctx, 1))
		r.Must(frozen.Signal(syscall.SIGSTOP))
		r.Exec("DELETE FROM items WHERE id = 1")
		r.Start("run")
		r.Wait()
		successor := r.Leader()

		read.Release()
		r.Must(frozen.Signal(syscall.SIGCONT))
		frozen.UntilLogged(standingBy, 1)
		r.Exec("UPDATE items SET name = 'new'")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
		sentInOrder(r, "items", "1")
		if now := r.Leader(); now != successor {
			r.Failf("%+v took the lease from %+v", now, successor)
		}
	})
}

// The sink wakes with an event in hand, for a document that has since been deleted.
func TestFrozenSinkDoesNoHarm(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		r.CreateItems(3)
		r.Configure(rig.ItemsIndex + "stall_after: 1s")
		r.Start("run", "--role", "capture")
		frozen := r.Start("run", "--role", "sink")
		r.Wait()

		inFlight := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: "1", Times: 1})
		r.Exec("UPDATE items SET name = 'in flight' WHERE id = 1")
		r.Must(inFlight.Await(r.Ctx, 1))
		r.Exec("UPDATE items SET name = 'read ahead' WHERE id = 1")
		untilPublished(r, "1", "read ahead")
		untilStalledAt(r, applying)
		r.Must(frozen.Signal(syscall.SIGSTOP))
		inFlight.Release()

		r.Exec("DELETE FROM items WHERE id = 1")
		r.Start("run", "--role", "sink")
		r.Wait()
		r.Must(frozen.Signal(syscall.SIGCONT))
		untilPartitionsAreShared(r, 2)
		r.Exec("UPDATE items SET name = 'new'")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
		sentInOrder(r, "items", "1")
		r.NeverReconciled()
	})
}

// sentInOrder requires that no write of a document followed a newer one. The
// engine would refuse that too, but only while it remembers a delete.
func sentInOrder(r *rig.Rig, index, id string) {
	r.Helper()
	history := r.Writes(index)[id]
	if len(history) < 2 || !slices.IsSortedFunc(history, func(a, b searchproxy.Write) int { return int(a.Version - b.Version) }) {
		r.Failf("want several writes of %q, with no version below an earlier one: %+v", id, history)
	}
}

func groupMembers(r *rig.Rig) []kafka.DescribeGroupsResponseMember {
	r.Helper()
	res, err := r.KafkaClient().DescribeGroups(r.Ctx, &kafka.DescribeGroupsRequest{GroupIDs: []string{r.Pipeline()}})
	r.Must(err)
	r.Must(res.Groups[0].Error)
	return res.Groups[0].Members
}

func untilPartitionsAreShared(r *rig.Rig, sinks int) {
	r.Helper()
	untilGroupHas(r, sinks)
	r.Until(func() error {
		for _, member := range groupMembers(r) {
			if topics := member.MemberAssignments.Topics; len(topics) == 0 || len(topics[0].Partitions) == 0 {
				return fmt.Errorf("sink %s has no partition", member.MemberID)
			}
		}
		return nil
	})
}
