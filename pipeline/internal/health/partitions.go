package health

import (
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// partitions remembers how each of Kafka's partitions has advanced. Their sum hides one that stands still.
type partitions []partition

type partition struct {
	applied int64
	// moved is when it last advanced, and waiting since when it has had events and has not.
	moved, waiting time.Time
}

// stuck takes a new look, and returns the partition that has waited longest, if that is over
// limit. Another must have advanced well into that time: if all stop at once, no partition is to blame.
func (ps *partitions) stuck(backlogs []model.Backlog, now time.Time, limit time.Duration) (worst model.StuckPartition) {
	for i, backlog := range backlogs {
		if i == len(*ps) {
			*ps = append(*ps, partition{applied: backlog.Applied})
		}
		p := &(*ps)[i]
		if backlog.Applied != p.applied {
			*p = partition{applied: backlog.Applied, moved: now}
		}
		if backlog.Events == 0 {
			p.waiting = time.Time{}
		} else if p.waiting.IsZero() {
			p.waiting = now
		}
	}
	count := 0
	for i, p := range *ps {
		overtaken := slices.ContainsFunc(*ps, func(other partition) bool { return other.moved.After(p.waiting.Add(limit / 2)) })
		if p.waiting.IsZero() || now.Sub(p.waiting) <= limit || !overtaken {
			continue
		}
		count++
		if count == 1 || p.waiting.Before(worst.Since) {
			worst = model.StuckPartition{Number: i, Events: backlogs[i].Events, Since: p.waiting}
		}
		worst.Others = count - 1
	}
	return worst
}
