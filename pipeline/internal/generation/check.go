package generation

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

var errAliasTaken = errors.New("the alias does not lead to the index that Tidemark writes")

// CheckFollowed returns ErrReplan if the generations to follow are no longer those that Prepare returned.
func (m *Manager) CheckFollowed() error {
	now := m.Lease.Snapshot()
	if !now.SameListings(m.began) {
		return model.Replan("an index was applied or dropped")
	}
	if err := m.checkColumns(now); err != nil {
		return err
	}
	for alias := range m.listed {
		if now.NeedsRebuild(alias) {
			return model.Replan("%s is to be rebuilt", alias)
		}
	}
	var wanted []string
	for _, g := range now.Generations() {
		if state.Halted(g) == "" {
			wanted = append(wanted, g.Index())
		}
	}
	if !slices.Equal(wanted, m.targets.Indexes()) {
		return model.Replan("now following %v", wanted)
	}
	return nil
}

// CheckAlias returns ErrReplan if an alias or one of its indexes is not as it was.
func (m *Manager) CheckAlias(ctx context.Context, alias string) error {
	before := m.Lease.Snapshot()
	if err := m.checkColumns(before); err != nil {
		return err
	}
	indexes, err := m.Cluster.Describe(ctx, alias)
	if err != nil {
		return err
	}
	return judgeAlias(before, alias, indexes)
}

// judgeAlias compares an alias's indexes with a state from before they were looked up.
func judgeAlias(before *state.State, alias string, indexes []model.IndexInfo) error {
	swapping := false
	for _, g := range before.GenerationsOf(alias) {
		if g.Identity == "" {
			continue
		}
		found, _ := state.FindIndex(indexes, g.Index())
		if found.Identity != g.Identity {
			return model.Replan("index %s was deleted or replaced", g.Index())
		}
		swapping = swapping || found.HasAlias && before.IsTakingAlias(g.Index())
	}
	live, exists := before.Live(alias)
	if !exists || state.Halted(live) != "" || state.HasAlias(indexes, live.Index()) || swapping {
		return nil
	}
	if taken := before.CheckNameIsOurs(alias, indexes); taken != nil {
		return &model.FatalError{Err: fmt.Errorf("%w: %s", errAliasTaken, taken.Error())}
	}
	return model.Replan("alias %s was moved or removed", alias)
}

// CheckAliases is CheckAlias for each configured alias. One that another tool took is only recorded.
func (m *Manager) CheckAliases(ctx context.Context) error {
	before := m.Lease.Snapshot()
	if err := m.checkColumns(before); err != nil {
		return err
	}
	described, err := m.Cluster.DescribeAll(ctx, m.Aliases())
	if err != nil {
		return err
	}
	for _, alias := range m.Aliases() {
		var foreign string
		if err := judgeAlias(before, alias, described[alias]); errors.Is(err, errAliasTaken) {
			m.Notices.warn(err.Error(), alias)
			foreign = before.ForeignHolder(alias, described[alias])
		} else if err != nil {
			return err
		}
		m.Lease.With(func(s *state.State) { s.NoteAliasTaken(alias, foreign) })
	}
	return nil
}

// CheckFailures pauses a generation that has more than limit failures, before
// their list becomes a second copy of the table. It then returns ErrReplan.
func (m *Manager) CheckFailures(ctx context.Context, limit int) error {
	before := m.Lease.Snapshot()
	counts, err := m.Store.CountFailures(ctx)
	if err != nil {
		return err
	}
	var paused []model.Generation
	m.Lease.With(func(s *state.State) { paused = s.PauseFailing(counts, limit, before) })
	for _, g := range paused {
		m.Log.Error("index paused", "index", g.Index(), "cause", state.Halted(g))
	}
	return m.CheckFollowed()
}
