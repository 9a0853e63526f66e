package simulation

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/tidemark/tidemark/internal/model"
)

type documentKey struct{ index, id string }

// store is the state index. Documents go through JSON once, when they are saved.
type store struct {
	state            model.State
	inbox            model.Inbox
	records          map[string]savedRecord
	writes, restores int
	failures         map[documentKey]model.Failure
	// everListed is the checker's own, and survives what the store loses.
	everListed map[documentKey]bool
}

type savedRecord struct {
	text  []byte
	stamp model.Stamp
}

func (s *store) backUp() store {
	backup := *s
	backup.records, backup.failures = maps.Clone(s.records), maps.Clone(s.failures)
	return backup
}

func (s *store) restore(backup store) {
	backup.records = maps.Clone(backup.records)
	backup.writes, backup.restores, backup.everListed = s.writes, s.restores+1, s.everListed
	*s = backup
}

type storeClient struct{ *process }

func (s storeClient) Prepare(ctx context.Context) error {
	return s.call(ctx, stateIndex, "Prepare", nothing)
}

func (s storeClient) Identity(ctx context.Context) (identity string, err error) {
	err = s.call(ctx, stateIndex, "Identity", func() error { identity = strconv.Itoa(s.store.restores); return nil })
	return identity, err
}

func (s storeClient) State() model.Record[model.State] {
	return record[model.State]{s.process, "State", &s.store.state}
}

func (s storeClient) Inbox() model.Record[model.Inbox] {
	return record[model.Inbox]{s.process, "Inbox", &s.store.inbox}
}

func (s storeClient) Rosters() model.Record[map[string]model.Roster] {
	return record[map[string]model.Roster]{process: s.process, id: "Rosters"}
}

func (s storeClient) Outage() model.Record[model.Outage] {
	return record[model.Outage]{process: s.process, id: "Outage"}
}

func (s storeClient) Delegates() model.Record[model.Delegates] {
	return record[model.Delegates]{process: s.process, id: "Delegates"}
}

func (s storeClient) Assignment(server string) model.Record[model.Assignment] {
	return record[model.Assignment]{process: s.process, id: "Assignment " + server}
}

func (s storeClient) Outcome(server string) model.Record[model.Outcome] {
	return record[model.Outcome]{process: s.process, id: "Outcome " + server}
}

// record is a document of the store. Its calls are named "Load" and "Save", followed by its id.
type record[T any] struct {
	*process
	id string
	// decoded is where the store keeps the value, if scenarios read or edit it.
	decoded *T
}

func (r record[T]) Load(ctx context.Context) (value T, stamp model.Stamp, err error) {
	err = r.call(ctx, stateIndex, "Load"+r.id, func() error {
		saved, exists := r.store.records[r.id]
		stamp = saved.stamp
		if r.decoded != nil {
			value = *r.decoded
			unshare(&value)
		} else if exists {
			return json.Unmarshal(saved.text, &value)
		}
		return nil
	})
	return value, stamp, err
}

// unshare copies the parts of a decoded value that the pipeline changes in place. That is far cheaper than JSON.
func unshare[T any](value *T) {
	switch v := any(value).(type) {
	case *model.State:
		v.Generations, v.Jobs = slices.Clone(v.Generations), slices.Clone(v.Jobs)
		v.Retired, v.LastNumbers = slices.Clone(v.Retired), maps.Clone(v.LastNumbers)
	case *model.Inbox:
		v.Requests = slices.Clone(v.Requests)
	}
}

func (r record[T]) Save(ctx context.Context, value T, loaded model.Stamp) error {
	return r.call(ctx, stateIndex, "Save"+r.id, func() error {
		defer r.broadcast()
		if loaded != r.store.records[r.id].stamp {
			return model.ErrConflict
		}
		text, err := json.Marshal(value)
		if err != nil {
			return err
		}
		if r.store.records == nil {
			r.store.records = map[string]savedRecord{}
		}
		r.store.writes++
		r.store.records[r.id] = savedRecord{text, model.Stamp{Term: 1, Sequence: r.store.writes}}
		if r.decoded == nil {
			return nil
		}
		*r.decoded = *new(T)
		return json.Unmarshal(text, r.decoded)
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
