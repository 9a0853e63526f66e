package pipeline

import (
	"maps"
	"sync"
	"sync/atomic"
)

// Counters count what this process has done since it started.
type Counters struct {
	mu      sync.Mutex
	indexes map[string]*IndexCounters
}

// IndexCounters are the counts for one generation.
type IndexCounters struct {
	Written, Deleted, Duplicates, Failed atomic.Int64
}

// All returns the counters by the name of the generation's index.
func (c *Counters) All() map[string]*IndexCounters {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.indexes)
}

func (c *Counters) of(index string) *IndexCounters {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.indexes == nil {
		c.indexes = map[string]*IndexCounters{}
	}
	if c.indexes[index] == nil {
		c.indexes[index] = &IndexCounters{}
	}
	return c.indexes[index]
}

func (c *IndexCounters) count(op Op) {
	if op == Delete {
		c.Deleted.Add(1)
	} else {
		c.Written.Add(1)
	}
}

// tally spares a run of events for one index the lock.
type tally struct {
	all   *Counters
	index string
	last  *IndexCounters
}

func (c *Counters) tally() *tally { return &tally{all: c} }

func (t *tally) of(index string) *IndexCounters {
	if t.last == nil || t.index != index {
		t.index, t.last = index, t.all.of(index)
	}
	return t.last
}
