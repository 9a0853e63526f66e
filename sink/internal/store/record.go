package store

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/document"
	"github.com/tidemark/tidemark/sink/internal/format"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// The ids of the records.
const (
	stateID          = "state"
	inboxID          = "inbox"
	rostersID        = "shards"
	outageID         = "outage"
	delegatesID      = "delegates"
	assignmentPrefix = "assignment-"
	outcomePrefix    = "outcome-"
)

// slot is a document of the state index. It implements model.Record.
type slot[T any] struct {
	store *Store
	id    string
	// upgrade and beforeSave may be nil.
	upgrade    func(value *T, version int)
	beforeSave func(ctx context.Context, value T) error
}

func (r slot[T]) Load(ctx context.Context) (value T, stamp model.Stamp, err error) {
	s := r.store
	documents, err := s.documents.Get(ctx, s.pipeline.StateIndex(), []string{r.id}, document.GetOptions{})
	switch {
	case rest.HasCause(err, rest.IndexNotFound):
		return value, stamp, nil
	case err != nil || !*documents[0].Found:
		return value, stamp, rest.Wrap(err, "read %s", s.pipeline.StateIndex())
	case documents[0].Term < 1: // terms start at 1, so a real stamp is never zero
		return value, stamp, fmt.Errorf("read %s: the answer has no primary term for %q", s.pipeline.StateIndex(), r.id)
	}
	stored, err := decodeRecord[T](s, r.id, documents[0].Source)
	if err == nil && r.upgrade != nil {
		r.upgrade(&stored.Value, stored.Format)
	}
	return stored.Value, model.Stamp{Term: documents[0].Term, Sequence: documents[0].Sequence}, err
}

func (r slot[T]) Save(ctx context.Context, value T, loaded model.Stamp) error {
	if r.beforeSave != nil {
		if err := r.beforeSave(ctx, value); err != nil {
			return err
		}
	}
	s := r.store
	request := esapi.IndexRequest{Index: url.PathEscape(s.pipeline.StateAlias()), DocumentID: r.id, RequireAlias: new(true), Timeout: s.engine.ServerWait()}
	if loaded == (model.Stamp{}) {
		request.OpType = "create"
	} else {
		request.IfPrimaryTerm, request.IfSeqNo = &loaded.Term, &loaded.Sequence
	}
	var reply struct{ Result string }
	put := func() (err error) {
		if request.Body, err = rest.JSONBody(record[T]{Format: model.NewestFormat, Value: value}); err != nil {
			return err
		}
		return s.engine.Call(ctx, request, &reply)
	}
	err := put()
	// A request is saved before any leader has prepared the index.
	if rest.HasCause(err, rest.IndexNotFound) || document.MayBlamePipeline(err) || reply.Result == document.ResultDropped {
		if err := s.Prepare(ctx); err != nil {
			return err
		}
		err = put()
	}
	switch {
	case rest.HasCause(err, rest.VersionConflict):
		err = model.ErrConflict
	case err == nil && reply.Result != "created" && reply.Result != "updated":
		err = rest.ErrUnacknowledged
	}
	return rest.Wrap(err, "save the %s in %s", r.id, s.pipeline.StateIndex())
}

// State implements model.Store, as do the records below.
func (s *Store) State() model.Record[model.State] {
	return slot[model.State]{s, stateID, s.upgradeState, s.upgradeAssignments}
}

func (s *Store) Inbox() model.Record[model.Inbox] {
	return slot[model.Inbox]{store: s, id: inboxID, upgrade: s.upgradeInbox}
}

func (s *Store) Rosters() model.Record[map[string]model.Roster] {
	return slot[map[string]model.Roster]{store: s, id: rostersID}
}

func (s *Store) Outage() model.Record[model.Outage] {
	return slot[model.Outage]{store: s, id: outageID}
}

func (s *Store) Delegates() model.Record[model.Delegates] {
	return slot[model.Delegates]{store: s, id: delegatesID}
}

func (s *Store) Assignment(server string) model.Record[model.Assignment] {
	return slot[model.Assignment]{store: s, id: assignmentPrefix + server}
}

func (s *Store) Outcome(server string) model.Record[model.Outcome] {
	return slot[model.Outcome]{store: s, id: outcomePrefix + server}
}

// record is a document of the state index.
type record[T any] struct {
	Format int `json:"format"`
	// Generation and Key find and order failures.
	Generation string `json:"generation,omitempty"`
	Key        string `json:"key,omitempty"`
	Value      T      `json:"value"`
}

func decodeRecord[T any](s *Store, id string, source json.RawMessage) (value record[T], err error) {
	var r record[json.RawMessage]
	what := fmt.Sprintf("document %q in %s", id, s.pipeline.StateIndex())
	err = json.Unmarshal(source, &r)
	switch {
	case r.Format > model.NewestFormat:
		return value, format.TooNew(what, r.Format)
	case err != nil || r.Format < 1:
		return value, s.foreignState()
	}
	value.Format = r.Format
	if err := json.Unmarshal(r.Value, &value.Value); err != nil {
		return value, &model.FatalError{Err: fmt.Errorf("%s is damaged; delete that index, and Tidemark will reconcile: %w", what, err)}
	}
	return value, nil
}
