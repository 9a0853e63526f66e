package apply

import (
	"strings"
	"sync"
	"sync/atomic"
)

// Counters count what one process has done, by alias. The zero value is ready for use.
type Counters struct {
	Work WorkCounters

	mu      sync.Mutex
	aliases map[string]*AliasCounters
}

// AliasCounters are shared by the generations of one alias.
type AliasCounters struct {
	Written, Deleted, Duplicates, Failed, PageSize atomic.Int64
}

// OfIndex returns the counters of a generation's alias.
func (c *Counters) OfIndex(index string) *AliasCounters {
	return c.OfAlias(index[:max(0, strings.LastIndexByte(index, '-'))])
}

// OfAlias returns the counters of an alias.
func (c *Counters) OfAlias(alias string) *AliasCounters {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.aliases == nil {
		c.aliases = map[string]*AliasCounters{}
	}
	if c.aliases[alias] == nil {
		c.aliases[alias] = &AliasCounters{}
	}
	return c.aliases[alias]
}

// cachedCounters spares a run of events for one index the lock.
type cachedCounters struct {
	all   *Counters
	index string
	last  *AliasCounters
}

func (c *cachedCounters) of(index string) *AliasCounters {
	if c.last == nil || c.index != index {
		c.index, c.last = index, c.all.OfIndex(index)
	}
	return c.last
}
