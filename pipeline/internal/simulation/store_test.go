package simulation

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
)

type documentKey struct{ index, id string }

// store is the state index. Documents go through JSON once, when they are saved.
type store struct {
	state                  model.State
	inbox                  model.Inbox
	stateStamp, inboxStamp model.Stamp
	writes                 int
	failures               map[documentKey]model.Failure
	// everListed is the checker's own, and survives what the store loses.
	everListed map[documentKey]bool
}

func save[T any](s *store, stored *T, current *model.Stamp, value T, loaded model.Stamp) error {
	if loaded != *current {
		return model.ErrConflict
	}
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	s.writes++
	*stored, *current = *new(T), model.Stamp{Term: 1, Sequence: s.writes}
	return json.Unmarshal(text, stored)
}

func (s *store) backUp() store {
	backup := *s
	backup.failures = maps.Clone(s.failures)
	return backup
}

func (s *store) restore(backup store) {
	backup.writes, backup.everListed = s.writes, s.everListed
	*s = backup
}

type storeClient struct{ *process }

func (s storeClient) Prepare(ctx context.Context) error {
	return s.call(ctx, stateIndex, "Prepare", nothing)
}

func (s storeClient) LoadState(ctx context.Context) (state model.State, stamp model.Stamp, err error) {
	err = s.call(ctx, stateIndex, "LoadState", func() error { state, stamp = s.store.state, s.store.stateStamp; return nil })
	state.Generations, state.Jobs = slices.Clone(state.Generations), slices.Clone(state.Jobs)
	state.Retired, state.LastNumbers = slices.Clone(state.Retired), maps.Clone(state.LastNumbers)
	return state, stamp, err
}

func (s storeClient) SaveState(ctx context.Context, state model.State, loaded model.Stamp) error {
	return s.call(ctx, stateIndex, "SaveState", func() error {
		defer s.broadcast()
		return save(&s.store, &s.store.state, &s.store.stateStamp, state, loaded)
	})
}

func (s storeClient) LoadInbox(ctx context.Context) (inbox model.Inbox, stamp model.Stamp, err error) {
	err = s.call(ctx, stateIndex, "LoadInbox", func() error {
		inbox.Requests, stamp = slices.Clone(s.store.inbox.Requests), s.store.inboxStamp
		return nil
	})
	return inbox, stamp, err
}

func (s storeClient) SaveInbox(ctx context.Context, inbox model.Inbox, loaded model.Stamp) error {
	return s.call(ctx, stateIndex, "SaveInbox", func() error {
		defer s.broadcast()
		return save(&s.store, &s.store.inbox, &s.store.inboxStamp, inbox, loaded)
	})
}

func (s storeClient) RecordFailures(ctx context.Context, failures []model.Failure) error {
	return s.call(ctx, stateIndex, "RecordFailures", func() error {
		for _, f := range failures {
			if key := (documentKey{f.Index, f.ID}); s.store.failures[key].Version <= f.Version {
				s.store.failures[key], s.store.everListed[key] = f, true
			}
		}
		return nil
	})
}

func (s storeClient) ClearFailures(ctx context.Context, failures []model.Failure) error {
	return s.call(ctx, stateIndex, "ClearFailures", func() error {
		for _, f := range failures {
			if key := (documentKey{f.Index, f.ID}); s.store.failures[key].Version <= f.Version {
				delete(s.store.failures, key)
			}
		}
		return nil
	})
}

func (s storeClient) Failures(ctx context.Context, index string, visit func([]model.Failure) error) error {
	var page []model.Failure
	err := s.call(ctx, stateIndex, "Failures", func() error {
		for key, f := range s.store.failures {
			if key.index == index {
				page = append(page, f)
			}
		}
		return nil
	})
	if err != nil || len(page) == 0 {
		return err
	}
	return visit(page)
}

func (s storeClient) CountFailures(ctx context.Context) (map[string]int, error) {
	counts := map[string]int{}
	return counts, s.call(ctx, stateIndex, "CountFailures", func() error {
		for key := range s.store.failures {
			counts[key.index]++
		}
		return nil
	})
}
