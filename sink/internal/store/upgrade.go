package store

import (
	"context"
	"errors"
	"strings"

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
	if old {
		upgradeJobs(state)
		upgradeSentences(state)
	}
}

func upgradeJobs(state *model.State) {
	for i := range state.Jobs {
		job := &state.Jobs[i]
		if job.Adopt {
			job.DeletesIndex = model.AnyIndex
		}
		// Format 1 reconciled within a fan-out whose lookup failed. Its cursor is then not the lookup's.
		if job.Kind == model.JobFanOut && job.Reconciling {
			job.JobProgress = model.JobProgress{}
		}
	}
}

// oldStages has the words that were stored for each stage. How a replica lags followed a colon.
var oldStages = map[string]model.Stage{
	"replication":                    model.StageReplication,
	"reading changes from MySQL":     model.StageReading,
	"building and writing documents": model.StageWriting,
	"writing for a job":              model.StageJob,
	"applying events from Kafka":     model.StageApplying,
}

func upgradeSentences(state *model.State) {
	words, _, _ := strings.Cut(string(state.Health.Stalled), ":")
	state.Health.Stalled = oldStages[words]
	for i := range state.Generations {
		g := &state.Generations[i]
		g.Paused, _, _ = strings.Cut(g.Paused, "; ") // the fix followed the cause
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
