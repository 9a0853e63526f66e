package tidemark

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/pipeline/config"
)

const (
	// A running process looks this often whether the result of a select has changed, and anyone looks for so long.
	entriesInterval = 30 * time.Second
	entriesLimit    = 5 * time.Second
)

// entries says where a Pipeline has the rows of its for_each selects from.
type entries int

const (
	// entriesMissing: the indexes that depend on a select are not known yet.
	entriesMissing entries = iota
	entriesApplied
	// entriesSelected also holds if there is no select.
	entriesSelected
)

// expansions are the Pipelines that were made of one whose configuration has a select. They share its servers.
type expansions struct {
	// applied is made once, and planned by each Plan.
	applied, planned atomic.Pointer[Pipeline]
	applying         sync.Mutex
}

// Applied returns the pipeline with the entries that were last applied, so that neither a restart nor a command
// changes which indexes there are. It runs only the selects that were never applied. With no select in any for_each,
// it returns p. The methods of Pipeline call it themselves; a program must before it uses Node.
func (p *Pipeline) Applied(ctx context.Context) (applied *Pipeline, _ error) {
	if p.entries != entriesMissing {
		return p, nil
	}
	err := insist(ctx, func(ctx context.Context) (err error) {
		applied, err = p.tryApplied(ctx)
		return err
	})
	return applied, err
}

// awaitApplied is Applied for a run, which waits for servers that are down.
func (p *Pipeline) awaitApplied(ctx context.Context) (applied *Pipeline, _ error) {
	if p.entries != entriesMissing {
		return p, nil
	}
	err := retry.Do(ctx, p.options.Log, "find the entries of for_each", func() (err error) {
		applied, err = p.tryApplied(ctx)
		if err != nil && !model.NeedsOperator(err) { // there is no term yet for an error to end
			return errors.New(err.Error())
		}
		return err
	})
	return applied, err
}

func (p *Pipeline) tryApplied(ctx context.Context) (*Pipeline, error) {
	p.expansions.applying.Lock()
	defer p.expansions.applying.Unlock()
	if applied := p.expansions.applied.Load(); applied != nil {
		return applied, nil
	}
	began := time.Now()
	served, err := p.node.Served(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s%s: %w", Elasticsearch, p.place(Elasticsearch), err)
	}
	c, err := p.expand(ctx, served)
	if err != nil {
		return nil, err
	}
	applied := p.with(c, entriesApplied, began)
	p.expansions.applied.Store(applied)
	return applied, nil
}

// Selected returns the pipeline with the entries that the selects of for_each return now. With none, it returns p.
func (p *Pipeline) Selected(ctx context.Context) (*Pipeline, error) {
	if p.entries == entriesSelected {
		return p, nil
	}
	if err := p.Reach(ctx, MySQL); err != nil {
		return nil, err
	}
	began := time.Now()
	c, err := p.expand(ctx, nil)
	if err != nil {
		return nil, err
	}
	for _, notice := range c.Notices {
		if !slices.Contains(p.config.Notices, notice) {
			p.options.Log.Warn(notice)
		}
	}
	return p.with(c, entriesSelected, began), nil
}

func (p *Pipeline) expand(ctx context.Context, applied map[string]model.Definition) (*config.Config, error) {
	selector := p.database.Selector()
	c, err := p.config.Expand(applied, func(query model.EntryQuery) ([]model.Entry, error) {
		rows, err := selector.Entries(ctx, query)
		if err != nil && !model.NeedsOperator(err) {
			err = fmt.Errorf("cannot run %s on %s%s: %w", query.Key, MySQL, p.place(MySQL), err)
		}
		return rows, err
	})
	return c, errors.Join(err, selector.Close())
}

// with returns a Pipeline for the indexes that were found at a time. What is applied after that outranks them.
func (p *Pipeline) with(c *config.Config, from entries, found time.Time) *Pipeline {
	expanded := *p
	expanded.config, expanded.entries, expanded.waits = c, from, new(async.Shared[waitScope])
	expanded.options.Indexes, expanded.options.Started = c.Indexes, found
	expanded.node = pipeline.NewNode(expanded.options)
	return &expanded
}

// CheckEntries runs the selects of for_each, so that the node's Status says if their results are not those that were applied.
func (p *Pipeline) CheckEntries(ctx context.Context) {
	if !p.config.Selects() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, entriesLimit)
	defer cancel()
	selected := pipeline.Selected{Began: time.Now()}
	if c, err := p.expand(ctx, nil); err != nil {
		selected.Err = err
	} else {
		selected.Indexes = c.Indexes
	}
	p.Node().NoteSelected(selected)
}
