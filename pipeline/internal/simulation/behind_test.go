package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// A generation that keeps the others waiting for 2 s is left behind, so every stall is longer.
const (
	shortestStall = 2500 * time.Millisecond
	longestStall  = 8 * time.Second
)

// stall names one kind of query, "Read" or "Resolve", of the generation at some place in the feed.
type stall struct {
	query string
	place int
}

// stall leaves one that is under way alone, because a generation is left behind only if another can go on.
func (s *scenario) stall() {
	if slices.ContainsFunc(slices.Collect(maps.Values(s.stalledUntil)), time.Now().Before) {
		return
	}
	which := stall{[]string{"Read", "Read", "Resolve"}[s.dice.IntN(3)], s.dice.IntN(len(s.definitions) + 1)}
	s.stalledUntil[which] = time.Now().Add(shortestStall + s.within(longestStall-shortestStall))
	s.note("%+v, for %v", which, time.Until(s.stalledUntil[which]))
}

// stallable is query, but waits out a stall. That may come before the rows are read, or leave them to grow old.
func (p *plan) stallable(ctx context.Context, name string, serve func() error) error {
	var before, after time.Duration
	p.locked(func() {
		before = time.Until(p.stalledUntil[stall{name, p.place}])
		if p.chance(0.5) {
			before, after = 0, before
		}
	})
	if before > 0 && sleep(ctx, before) != nil {
		return ctx.Err()
	}
	err := p.query(ctx, name, serve)
	if after > 0 && sleep(ctx, after) != nil {
		return ctx.Err()
	}
	return err
}

func (w *world) hasCatchUp() bool {
	return slices.ContainsFunc(w.store.state.Jobs, func(j model.Job) bool { return j.Kind == model.JobCatchUp })
}

func TestStalledIndexHoldsUpNoOtherAndCatchesUp(t *testing.T) {
	for _, query := range []string{"Read", "Resolve"} {
		for _, ending := range []string{"its queue has room", "its queue overflows", "the leader crashes"} {
			t.Run(query+" stalls and "+ending, func(t *testing.T) {
				tell(t, func(s *story) {
					s.definitions[secondAlias] = definition()
					if ending == "its queue overflows" {
						s.tuning.LaneCapacity = 1
					}
					s.client = s.connect("client")
					s.lead()
					end := time.Now().Add(time.Minute)
					s.locked(func() { s.stalledUntil[stall{query, 0}] = end })
					for i := range 12 {
						s.set(fmt.Sprint(i), row{exists: true, Brand: 1 + i})
						s.locked(func() { s.renameBrand(1+i/2, 0) })
						time.Sleep(time.Second / 2)
					}
					s.must(s.waitFor(s.ctx, s.client, secondAlias))
					s.must(s.until(s.ctx, s.hasCatchUp))
					if time.Now().After(end) {
						s.t.Error("the other index waited for the stall to end")
					}
					if ending == "the leader crashes" {
						s.locked(func() { s.leader.kill(); s.start() })
					}
					s.must(s.waitFor(s.ctx, s.client, alias))
				})
			})
		}
	}
}

// Only the feed can bring a row that moves behind the cursor of a load by time. Here the lane has no room for it.
func TestRowMovesPastTheCursorWhileTheIndexIsBehind(t *testing.T) {
	tell(t, func(s *story) {
		s.tuning.Lanes, s.tuning.LaneCapacity, s.tuning.ScanByTime = 1, 1, true
		s.set("moving", row{exists: true, updatedAt: stamp(time.Now().Add(time.Hour))})
		s.lead()
		s.before("Scan", func() {
			s.before("Scan", func() { // the first window has been scanned
				s.locked(func() { s.stalledUntil[stall{"Read", 1}] = time.Now().Add(time.Minute) })
				for _, id := range []string{"a", "b", "a"} {
					s.set(id, row{exists: true, Brand: 2})
					time.Sleep(2 * time.Second)
				}
				s.locked(func() { s.retime("moving", stamp(time.Now().Add(-time.Hour)), 0) })
				time.Sleep(time.Second)
			})
		})
		s.rebuild(definition())
		s.locked(func() {
			if !s.hasCatchUp() {
				s.t.Error("the new generation was not left behind")
			}
			s.checkEqual(s.cluster.aliased[alias])
		})
	})
}
