package apply

import (
	"maps"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// WorkCounters count what each table's changes have cost each generation in one process.
// The zero value is ready for use.
type WorkCounters struct {
	mu sync.Mutex
	// total and unreported are by the generation's index.
	total, unreported map[string]model.Work
	// since is when the first of unreported was counted.
	since time.Time
}

// Add adds to an index's counts. Work for no table is not counted.
func (c *WorkCounters) Add(index string, more model.Work) {
	if len(more) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unreported == nil {
		c.since = time.Now()
	}
	c.total, c.unreported = withWork(c.total, index, more), withWork(c.unreported, index, more)
}

func withWork(byIndex map[string]model.Work, index string, more model.Work) map[string]model.Work {
	if byIndex == nil {
		byIndex = map[string]model.Work{}
	}
	if byIndex[index] == nil {
		byIndex[index] = model.Work{}
	}
	for table, work := range more {
		if table != "" {
			byIndex[index].Add(table, work)
		}
	}
	return byIndex
}

// AddEach counts the work once for each of the events, which are of one index.
func (c *WorkCounters) AddEach(events []model.Event, each model.TableWork) {
	sums := model.Work{}
	for i := range events {
		if table := events[i].Origin.Table; table != "" {
			sums.Add(table, each)
		}
	}
	if len(sums) > 0 {
		c.Add(events[0].Index, sums)
	}
}

// UnreportedFor is the age of the oldest count that TakeUnreported would return, or zero.
func (c *WorkCounters) UnreportedFor() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unreported == nil {
		return 0
	}
	return time.Since(c.since)
}

// Total returns an index's counts since the process started.
func (c *WorkCounters) Total(index string) model.Work {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.total[index])
}

// TakeUnreported returns, by index, what was counted since the last call.
func (c *WorkCounters) TakeUnreported() map[string]model.Work {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.unreported
	c.unreported = nil
	return taken
}
