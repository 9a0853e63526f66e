package sink

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/model"
)

const (
	statePrefix      = "tidemark-"
	stateID          = "state"
	inboxID          = "inbox"
	rostersID        = "shards"
	outageID         = "outage"
	delegatesID      = "delegates"
	assignmentPrefix = "assignment-"
	outcomePrefix    = "outcome-"
)

func (c *Client) stateIndex() string { return statePrefix + c.name }

// stateAlias takes every write to the state index, with require_alias. The alias
// goes when the index does, so no write can bring the index back without its
// mapping, or reach a stranger's index of that name.
func (c *Client) stateAlias() string { return c.stateIndex() + "@write" }

// record is a document of the state index.
type record[T any] struct {
	Format int `json:"format"`
	// Generation and Key find and order failures.
	Generation string `json:"generation,omitempty"`
	Key        string `json:"key,omitempty"`
	Value      T      `json:"value"`
}

func decodeRecord[T any](c *Client, id string, source json.RawMessage) (T, error) {
	r, err := decodeWithFormat[T](c, id, source)
	return r.Value, err
}

func decodeWithFormat[T any](c *Client, id string, source json.RawMessage) (value record[T], err error) {
	var r record[json.RawMessage]
	what := fmt.Sprintf("document %q in %s", id, c.stateIndex())
	err = json.Unmarshal(source, &r)
	switch {
	case r.Format > model.NewestFormat:
		return value, newerFormat(what, r.Format)
	case err != nil || r.Format < 1:
		return value, c.foreignState()
	}
	value.Format = r.Format
	if err := json.Unmarshal(r.Value, &value.Value); err != nil {
		return value, &model.FatalError{Err: fmt.Errorf("%s is damaged; delete that index, and Tidemark will reconcile: %w", what, err)}
	}
	return value, nil
}

func (c *Client) foreignState() error {
	return model.Misconfigured("name", "the pipeline would keep its state in %q, which exists and is not Tidemark's; "+
		"choose another name or delete that index", c.stateIndex())
}

// Prepare implements model.Store.
func (c *Client) Prepare(ctx context.Context) error {
	index, err := c.stateOutline(ctx)
	if hasCause(err, indexNotFound) {
		if err = c.createStateIndex(ctx); !hasCause(err, indexExists) {
			if refused := refusal(err); refused != nil {
				return cmp.Or(c.templateProblem(ctx, "name", c.stateIndex(), false),
					model.Misconfigured("name", "the cluster refuses the state index %s: %s", c.stateIndex(), refused.text))
			}
			if err != nil {
				return wrap(err, "create %s", c.stateIndex())
			}
		}
		index, err = c.stateOutline(ctx)
	}
	if err != nil {
		return err
	}
	// A template's alias would put the state's documents into the application's searches.
	if err := c.dropAliases(ctx, c.stateIndex(), index.Aliases, c.stateAlias()); err != nil {
		return err
	}
	corrections := index.Settings.Index.corrections(nil)
	if len(index.Settings.Index.pipelines()) > 0 {
		corrections[defaultPipeline], corrections[finalPipeline] = quoted(noPipeline), quoted(noPipeline)
	}
	if _, err := c.correct(ctx, c.stateIndex(), corrections); err != nil {
		return err
	}
	if _, aliased := index.Aliases[c.stateAlias()]; aliased {
		return nil
	}
	// A restore may leave aliases out.
	return wrap(c.updateAliases(ctx, []aliasAction{addAlias(c.stateIndex(), c.stateAlias(), nil)}), "add alias %s", c.stateAlias())
}

// Identity returns a text that changes when the state index is created again or restored.
func (c *Client) Identity(ctx context.Context) (string, error) {
	index, err := c.stateOutline(ctx)
	return index.identity(), err
}

// StateIndex returns the name of the state index, or "" if there is none. One that is not this pipeline's is an error.
func (c *Client) StateIndex(ctx context.Context) (string, error) {
	if _, err := c.stateOutline(ctx); hasCause(err, indexNotFound) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return c.stateIndex(), nil
}

// stateOutline fails unless the state index exists and is ours.
func (c *Client) stateOutline(ctx context.Context) (outline, error) {
	found, err := c.outlines(ctx, c.stateIndex())
	if err != nil {
		return outline{}, wrap(err, "look up %s", c.stateIndex())
	}
	if len(found) == 0 {
		return outline{}, fmt.Errorf("look up %s: the answer from %s is empty", c.stateIndex(), c.address())
	}
	index := found[c.stateIndex()]
	m, err := c.markOf(c.stateIndex(), index.Mappings.Meta)
	if err == nil && (m == nil || m.Definition != "") {
		err = c.foreignState()
	}
	return index, err
}

func (c *Client) createStateIndex(ctx context.Context) error {
	meta, err := mark{Pipeline: c.name}.marked(nil)
	if err != nil {
		return err
	}
	return c.createIndex(ctx, "name", c.stateIndex(), blueprint{
		Settings: object{
			shardCount:      quoted("1"),
			autoExpand:      quoted("0-1"),
			gcDeletes:       c.deleteMemory(),
			defaultPipeline: quoted(noPipeline),
			finalPipeline:   quoted(noPipeline),
		},
		Mappings: mapping{
			parameters: object{"dynamic": quoted("false"), "_meta": meta},
			properties: map[string]mapping{"generation": ofType("keyword"), "key": ofType("keyword"), "value": opaqueMapping()},
		},
		Aliases: aliasSet{c.stateAlias(): {}},
	})
}

// slot is a document of the state index. It implements model.Record.
type slot[T any] struct {
	c  *Client
	id string
	// upgrade and beforeSave may be nil.
	upgrade    func(value *T, format int)
	beforeSave func(ctx context.Context, value T) error
}

// State implements model.Store, as do the records below.
func (c *Client) State() model.Record[model.State] {
	return slot[model.State]{c, stateID, c.upgradeState, c.upgradeAssignments}
}

func (c *Client) Inbox() model.Record[model.Inbox] {
	return slot[model.Inbox]{c: c, id: inboxID, upgrade: c.upgradeInbox}
}

func (c *Client) Rosters() model.Record[map[string]model.Roster] {
	return slot[map[string]model.Roster]{c: c, id: rostersID}
}

func (c *Client) Outage() model.Record[model.Outage] { return slot[model.Outage]{c: c, id: outageID} }

func (c *Client) Delegates() model.Record[model.Delegates] {
	return slot[model.Delegates]{c: c, id: delegatesID}
}

func (c *Client) Assignment(server string) model.Record[model.Assignment] {
	return slot[model.Assignment]{c: c, id: assignmentPrefix + server}
}

func (c *Client) Outcome(server string) model.Record[model.Outcome] {
	return slot[model.Outcome]{c: c, id: outcomePrefix + server}
}

func (s slot[T]) Load(ctx context.Context) (T, model.Stamp, error) {
	r, stamp, err := loadWithFormat[T](ctx, s.c, s.id)
	if s.upgrade != nil {
		s.upgrade(&r.Value, r.Format)
	}
	return r.Value, stamp, err
}

func (s slot[T]) Save(ctx context.Context, value T, loaded model.Stamp) error {
	if s.beforeSave != nil {
		if err := s.beforeSave(ctx, value); err != nil {
			return err
		}
	}
	return save(ctx, s.c, s.id, value, loaded)
}

func loadWithFormat[T any](ctx context.Context, c *Client, id string) (value record[T], stamp model.Stamp, err error) {
	documents, err := c.get(ctx, c.stateIndex(), []string{id}, fetchOptions{})
	switch {
	case hasCause(err, indexNotFound):
		return value, stamp, nil
	case err != nil || !*documents[0].Found:
		return value, stamp, wrap(err, "read %s", c.stateIndex())
	case documents[0].Term < 1: // terms start at 1, so a real stamp is never zero
		return value, stamp, fmt.Errorf("read %s: the answer has no primary term for %q", c.stateIndex(), id)
	}
	value, err = decodeWithFormat[T](c, id, documents[0].Source)
	return value, model.Stamp{Term: documents[0].Term, Sequence: documents[0].Sequence}, err
}

func save[T any](ctx context.Context, c *Client, id string, value T, loaded model.Stamp) error {
	request := esapi.IndexRequest{Index: url.PathEscape(c.stateAlias()), DocumentID: id, RequireAlias: new(true), Timeout: c.serverWait()}
	if loaded == (model.Stamp{}) {
		request.OpType = "create"
	} else {
		request.IfPrimaryTerm, request.IfSeqNo = &loaded.Term, &loaded.Sequence
	}
	var reply struct{ Result string }
	put := func() (err error) {
		if request.Body, err = jsonBody(record[T]{Format: model.NewestFormat, Value: value}); err != nil {
			return err
		}
		return c.call(ctx, request, &reply)
	}
	err := put()
	// A request is saved before any leader has prepared the index.
	if hasCause(err, indexNotFound) || mayBlamePipeline(err) || reply.Result == dropped {
		if err := c.Prepare(ctx); err != nil {
			return err
		}
		err = put()
	}
	switch {
	case hasCause(err, versionConflict):
		err = model.ErrConflict
	case err == nil && reply.Result != "created" && reply.Result != "updated":
		err = errUnacknowledged
	}
	return wrap(err, "save the %s in %s", id, c.stateIndex())
}
