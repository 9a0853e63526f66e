package apply

import (
	"maps"
	"sync"

	"github.com/tidemark/tidemark/internal/model"
)

// WorkCounters count what each table's changes have cost each generation in one process.
// The zero value is ready for use.
type WorkCounters struct {
	mu sync.Mutex
	// total and unreported are by the generation's index.
	total, unreported map[string]model.Work
}

// Add adds to a table's counts. Work for no table is not counted.
func (c *WorkCounters) Add(index, table string, work model.TableWork) {
	if table == "" || work == (model.TableWork{}) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, counts := range []*map[string]model.Work{&c.total, &c.unreported} {
		if *counts == nil {
			*counts = map[string]model.Work{}
		}
		if (*counts)[index] == nil {
			(*counts)[index] = model.Work{}
		}
		(*counts)[index].Add(table, work)
	}
}

// AddEach counts the work once for each of the events, which are of one index.
func (c *WorkCounters) AddEach(events []model.Event, each model.TableWork) {
	sums := model.Work{}
	for i := range events {
		if table := events[i].Origin.Table; table != "" {
			sums.Add(table, each)
		}
	}
	for table, sum := range sums {
		c.Add(events[0].Index, table, sum)
	}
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
