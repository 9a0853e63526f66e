package shard

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Cache carries the plans of one server's shards from term to term. The zero value is empty.
type Cache struct {
	mu sync.Mutex
	// inUse are this term's plans, and earlier those that it may still take. A plan knows whether its
	// generation is being loaded, so two generations with one definition never share one.
	inUse, earlier map[cacheKey][]cached
}

type cacheKey struct{ alias, shard string }

type cached struct {
	// definition is the whole index's, without the values of its variables.
	definition model.Definition
	inputs     *schema.Inputs
	plan       *plan.Plan
}

// Renew begins another term.
func (c *Cache) Renew() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.earlier == nil {
		c.earlier = map[cacheKey][]cached{}
	}
	for key, plans := range c.inUse {
		c.earlier[key] = append(c.earlier[key], plans...)
	}
	c.inUse = nil
}

// KeepOnly frees the plans of earlier terms, and those that were made only to try a definition.
func (c *Cache) KeepOnly(followed []*plan.Plan) {
	needed := map[*plan.Plan]bool{}
	for _, p := range followed {
		needed[p] = true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.earlier = nil
	for key, plans := range c.inUse {
		c.inUse[key] = slices.DeleteFunc(plans, func(entry cached) bool { return !needed[entry.plan] })
	}
}

// plan returns an earlier term's plan if none of its tables has changed, and otherwise what build makes.
func (c *Cache) plan(
	ctx context.Context, key cacheKey, definition model.Definition, catalog *schema.Catalog, build func(*schema.Catalog) (*plan.Plan, error),
) (_ *plan.Plan, err error) {
	entry, usable := c.take(key, definition)
	if usable {
		usable, err = catalog.Unchanged(ctx, entry.inputs)
	}
	if err == nil && !usable {
		catalog, entry.inputs = catalog.Recording()
		entry.plan, err = build(catalog)
	}
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inUse == nil {
		c.inUse = map[cacheKey][]cached{}
	}
	c.inUse[key] = append(c.inUse[key], entry)
	return entry.plan, nil
}

func (c *Cache) take(key cacheKey, definition model.Definition) (_ cached, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, entry := range c.earlier[key] {
		if reflect.DeepEqual(entry.definition, definition) {
			c.earlier[key] = slices.Delete(c.earlier[key], i, i+1)
			return entry, true
		}
	}
	return cached{definition: definition}, false
}
