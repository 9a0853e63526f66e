package kafka

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// queue holds a partition's events between its reader and its sink. Order matters only within
// an index, so the few events of one index pass the many of another, such as a rebuild's.
type queue struct {
	// batches have the events that are left, and bytes is their size.
	batches []*batch
	bytes   int
	// lastFew is when each index last had only a few events waiting.
	lastFew map[string]time.Time
}

func (q *queue) add(b *batch) {
	q.batches = append(q.batches, b)
	for _, e := range b.events {
		q.bytes += size(e)
	}
}

// next removes and returns the events to write now, in the order of the log.
func (q *queue) next(now time.Time) []model.Event {
	allowed, total := q.allowances(now)
	events := make([]model.Event, 0, total)
	for _, b := range q.batches {
		b.events = slices.DeleteFunc(b.events, func(e model.Event) bool {
			left := allowed[e.Index]
			if *left == 0 {
				return false
			}
			*left--
			events, q.bytes = append(events, e), q.bytes-size(e)
			return true
		})
	}
	return events
}

// allowances lets each index write all that it has, unless another has lately had only a few.
func (q *queue) allowances(now time.Time) (allowed map[string]*int, total int) {
	allowed = map[string]*int{}
	for _, b := range q.batches {
		for _, e := range b.events {
			if allowed[e.Index] == nil {
				allowed[e.Index] = new(int)
			}
			*allowed[e.Index]++
		}
	}
	maps.DeleteFunc(q.lastFew, func(_ string, at time.Time) bool { return now.Sub(at) > model.LiveExpected })
	for index, count := range allowed {
		if *count <= model.BriefBulk {
			q.lastFew[index] = now
		}
	}
	for index, count := range allowed {
		if _, own := q.lastFew[index]; len(q.lastFew) > 1 || len(q.lastFew) == 1 && !own {
			*count = min(*count, model.BriefBulk)
		}
		total += *count
	}
	return allowed, total
}

// done is for when all that next has returned is written. It returns the position
// before which nothing is left, and whether that has moved.
func (q *queue) done() (end position, moved bool) {
	for len(q.batches) > 0 && len(q.batches[0].events) == 0 {
		end, moved = q.batches[0].end, true
		q.batches = slices.Delete(q.batches, 0, 1)
	}
	return end, moved
}
