package generation

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/changes"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// amendsAtOnce lets the engine publish the changes of several indexes in one cluster state.
const amendsAtOnce = 8

// Apply lists an index, and creates it or changes it in place. A definition that takes a
// rebuild is left to one. It returns the job that gives the live generation its first load, if that is open.
func (m *Manager) Apply(ctx context.Context, r model.Request) (jobID string, _ error) {
	if r.Definition == nil {
		return "", model.Misconfigured("", "an apply needs a definition")
	}
	if err := m.applyEach(ctx, map[string]model.Definition{r.Alias: *r.Definition}); err != nil {
		return "", err
	}
	s := m.Lease.Snapshot()
	live, _ := s.Live(r.Alias)
	fill, _ := s.OpenFill(live.Index())
	return fill.ID, nil
}

// ApplyAll is Apply for many indexes, at the cost of one new term. A fault may end the term on
// the way, so it passes over those that are done, or it might never get to the last.
func (m *Manager) ApplyAll(ctx context.Context, definitions map[string]model.Definition) error {
	s, left := m.Lease.Snapshot(), maps.Clone(definitions)
	listings := s.Document().Listings
	maps.DeleteFunc(left, func(alias string, definition model.Definition) bool {
		listing, applied := listings[alias]
		live, exists := s.Live(alias)
		return exists && applied && !listing.Dropped && state.SameDefinition(live.Definition, definition)
	})
	return m.applyEach(ctx, left)
}

// application is what applying a definition takes.
type application struct {
	alias string
	next  model.Definition
	// live is the alias's generation, unless it is new. inPlace is set if that is to be changed.
	live           model.Generation
	isNew, inPlace bool
}

// applyEach records all that it has done in one step at its end. A periodic
// check ends the term as soon as it sees an index applied, and each term plans them all.
func (m *Manager) applyEach(ctx context.Context, definitions map[string]model.Definition) error {
	var all []application
	for _, alias := range slices.Sorted(maps.Keys(definitions)) {
		a, err := m.check(ctx, alias, definitions[alias])
		if err != nil {
			return err
		}
		all = append(all, a)
	}
	m.amending.Lock()
	defer m.amending.Unlock()
	var group errgroup.Group
	group.SetLimit(amendsAtOnce)
	failures := make([]error, len(all))
	for i, a := range all {
		if a.inPlace {
			group.Go(func() error {
				failures[i] = m.Cluster.Amend(ctx, a.live, a.next)
				return failures[i]
			})
		}
	}
	err := group.Wait()
	m.Lease.With(func(s *state.State) {
		for i, a := range all {
			if failures[i] == nil {
				a.record(s)
			}
		}
	})
	return err
}

func (a application) record(s *state.State) {
	if a.isNew {
		s.AddLive(a.alias, a.next, "the index is new")
	} else if a.inPlace {
		s.NoteAmended(a.live.Index(), a.next)
	}
	s.NoteListing(a.alias, false)
}

// check changes no index.
func (m *Manager) check(ctx context.Context, alias string, next model.Definition) (application, error) {
	indexes, err := m.Cluster.Describe(ctx, alias)
	if err != nil {
		return application{}, err
	}
	if _, listed := m.listed[alias]; !listed { // Prepare did that for the others
		m.align(alias, indexes)
	}
	s := m.Lease.Snapshot()
	live, exists := s.Live(alias)
	if !exists {
		return application{alias: alias, next: next, isNew: true}, m.checkNew(ctx, alias, next, s.CheckNameIsOurs(alias, indexes))
	}
	inPlace := state.HasAlias(indexes, live.Index()) && !changes.NeedRebuild(live.Definition, next)
	next.KeptColumns, next.Bookkeeping = live.Definition.KeptColumns, live.Definition.Bookkeeping
	return application{alias: alias, next: next, live: live, inPlace: inPlace}, nil
}

func (m *Manager) checkNew(ctx context.Context, alias string, definition model.Definition, taken error) error {
	if taken != nil {
		return taken
	}
	if err := m.Source.CheckSchema(ctx); err != nil {
		return err
	}
	_, err := m.Source.Plan(ctx, alias, definition)
	return err
}

// Drop retires an index, which the next term deletes.
func (m *Manager) Drop(ctx context.Context, r model.Request) error {
	_, configured := m.Indexes[r.Alias]
	if _, listed := m.listed[r.Alias]; configured && listed && !r.Force {
		return model.Mistake("", "the running leader (%s) still has %s in its configuration", m.Lease.Owner(), r.Alias).
			Fix("restart it with this one first")
	}
	indexes, err := m.Cluster.Describe(ctx, r.Alias)
	if err == nil {
		m.Lease.With(func(s *state.State) { s.Drop(r.Alias, indexes) })
	}
	return err
}
