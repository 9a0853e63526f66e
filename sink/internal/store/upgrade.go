package store

import (
	"context"
	"errors"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/format"
)

// This file has every branch for a state index of format 1 or 2.

func (s *Store) upgradeState(state *model.State, version int) {
	old := version <= format.LastExpandedFormat
	s.assignmentsAreOld.Store(old && state.Checkpoint.Servers != nil)
	for i, g := range state.Generations {
		state.Generations[i].Definition = s.pipeline.UpgradeDefinition(g.Alias, g.Definition, version)
	}
	for i, job := range state.Jobs {
		if old && job.Adopt {
			state.Jobs[i].DeletesIndex = model.AnyIndex
		}
	}
}

func (s *Store) upgradeInbox(inbox *model.Inbox, version int) {
	for i, request := range inbox.Requests {
		if request.Definition != nil {
			*request.Definition = s.pipeline.UpgradeDefinition(request.Alias, *request.Definition, version)
		}
		if version <= format.LastExpandedFormat && request.Adopt {
			inbox.Requests[i].DeletesIndex = model.AnyIndex
		}
	}
}

// upgradeAssignments rewrites those of an earlier release, which would stay until their servers are next delegated.
func (s *Store) upgradeAssignments(ctx context.Context, state model.State) error {
	if !s.assignmentsAreOld.Load() {
		return nil
	}
	for server := range state.Checkpoint.Servers {
		assignment, stamp, err := s.Assignment(server).Load(ctx)
		if err != nil {
			return err
		}
		if len(assignment.Generations) == 0 {
			continue
		}
		for i, g := range assignment.Generations {
			assignment.Generations[i].Definition = s.pipeline.UpgradeDefinition(g.Alias, g.Definition, format.LastExpandedFormat)
		}
		if err := s.Assignment(server).Save(ctx, assignment, stamp); err != nil && !errors.Is(err, model.ErrConflict) {
			return err
		}
	}
	s.assignmentsAreOld.Store(false)
	return nil
}
