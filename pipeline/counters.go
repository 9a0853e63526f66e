package pipeline

import (
	"strings"
	"sync"
	"sync/atomic"
)

// Activity is what one process has done for an alias since it started.
type Activity struct {
	Written, Deleted, Duplicates, Failed int64
	// PageSize is the number of documents in the latest page of a job.
	PageSize int64
}

// Activity returns the node's own counts, by alias.
func (n *Node) Activity() map[string]Activity {
	all := map[string]Activity{}
	for _, alias := range n.Aliases() {
		c := n.counters.ofAlias(alias)
		all[alias] = Activity{c.written.Load(), c.deleted.Load(), c.duplicates.Load(), c.failed.Load(), c.pageSize.Load()}
	}
	return all
}

type counters struct {
	mu      sync.Mutex
	aliases map[string]*aliasCounters
}

type aliasCounters struct {
	written, deleted, duplicates, failed, pageSize atomic.Int64
}

// of returns the counters that a generation shares with the others of its alias.
func (c *counters) of(index string) *aliasCounters {
	return c.ofAlias(index[:max(0, strings.LastIndexByte(index, '-'))])
}

func (c *counters) ofAlias(alias string) *aliasCounters {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.aliases == nil {
		c.aliases = map[string]*aliasCounters{}
	}
	if c.aliases[alias] == nil {
		c.aliases[alias] = &aliasCounters{}
	}
	return c.aliases[alias]
}

func (c *aliasCounters) count(op Op) {
	if op == Delete {
		c.deleted.Add(1)
	} else {
		c.written.Add(1)
	}
}

// tally spares a run of events for one index the lock.
type tally struct {
	all   *counters
	index string
	last  *aliasCounters
}

func (c *counters) tally() *tally { return &tally{all: c} }

func (t *tally) of(index string) *aliasCounters {
	if t.last == nil || t.index != index {
		t.index, t.last = index, t.all.of(index)
	}
	return t.last
}
