package document

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/mapping"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

const (
	// ResultDropped is the result of a write that a pipeline discards.
	ResultDropped = "noop"

	PipelineGrant = "grant the cluster privilege read_pipeline"
	keepAddress   = "Tidemark finds a document by its index and id, so remove that processor"
)

// MayBlamePipeline reports an answer that a missing or failing pipeline gives to a write.
func MayBlamePipeline(err error) bool {
	e, ok := errors.AsType[*rest.StatusError](err)
	return ok && (e.Cause.BlamesRequest(e.Status) || e.Cause.FromProcessor(e.Status))
}

// diversion says how a document went elsewhere than it was sent, or returns "".
func diversion(index, id, toIndex, toID string) string {
	toIndex, toID = cmp.Or(toIndex, index), cmp.Or(toID, id)
	if toIndex == index && toID == id {
		return ""
	}
	return fmt.Sprintf("an ingest pipeline sends the document to %s as %q; %s", toIndex, toID, keepAddress)
}

// Storage tells how an index alters its documents.
func (c *Client) Storage(ctx context.Context, index string) (model.Storage, error) {
	settings, err := c.engine.ActualSettings(ctx, index)
	if err != nil {
		return model.Storage{}, err
	}
	actual, err := c.engine.ActualMapping(ctx, index)
	if err != nil {
		return model.Storage{}, err
	}
	var trimmed struct{ Includes, Excludes []string }
	if source := actual.Parameters["_source"]; source != nil {
		err = c.engine.Decode(source, &trimmed)
	}
	trimmed.Excludes = engine.UsersExcludes(trimmed.Excludes)
	vectors := actual.PathsOf("", mapping.DenseVector, mapping.KNNVector, "sparse_vector", "rank_vectors")
	return model.Storage{Pipelines: engine.PipelinesIn(settings), Includes: trimmed.Includes, Excludes: trimmed.Excludes, Vectors: vectors}, err
}

// Preview returns what ingest pipelines make of documents, and stores nothing.
func (c *Client) Preview(ctx context.Context, index string, pipelines, ids []string, documents []model.Document) ([]model.Document, error) {
	made := slices.Clone(documents)
	for _, name := range pipelines {
		if err := c.simulate(ctx, index, name, ids, made); err != nil {
			return nil, rest.Wrap(err, "try the ingest pipeline %q", name)
		}
	}
	return made, nil
}

type simulatedDocument struct {
	Index   string          `json:"_index"`
	ID      string          `json:"_id"`
	Routing string          `json:"_routing,omitempty"`
	Source  json.RawMessage `json:"_source"`
}

// simulate replaces each document that has a body with what one pipeline makes of it.
func (c *Client) simulate(ctx context.Context, index, name string, ids []string, documents []model.Document) error {
	var sent []simulatedDocument
	var places []*model.Document
	for i, d := range documents {
		if d.Body != nil {
			sent, places = append(sent, simulatedDocument{Index: index, ID: ids[i], Routing: d.Routing, Source: d.Body}), append(places, &documents[i])
		}
	}
	if len(sent) == 0 {
		return nil
	}
	body, err := rest.JSONBody(map[string][]simulatedDocument{"docs": sent})
	if err != nil {
		return err
	}
	var reply struct {
		Docs []*struct {
			Doc   *simulatedDocument
			Error *rest.Cause
		}
	}
	err = c.engine.Call(ctx, esapi.IngestSimulateRequest{PipelineID: url.PathEscape(name), Body: body}, &reply)
	forbidden, unfit := rest.HasStatus(err, http.StatusForbidden), rest.Refusal(err) != nil || rest.HasStatus(err, http.StatusRequestEntityTooLarge)
	switch half := len(ids) / 2; {
	case unfit && half > 0:
		if err := c.simulate(ctx, index, name, ids[:half], documents[:half]); err != nil {
			return err
		}
		return c.simulate(ctx, index, name, ids[half:], documents[half:])
	case forbidden || unfit:
		reason := fmt.Sprintf("cannot try the ingest pipeline %q: %v", name, err)
		if forbidden {
			reason = fmt.Sprintf("the user may not try the ingest pipeline %q; %s", name, PipelineGrant)
		}
		for _, d := range places {
			d.Body, d.Failure = nil, reason
		}
		return nil
	case err != nil:
		return err
	case len(reply.Docs) != len(sent):
		return fmt.Errorf("the cluster answered for %d of %s", len(reply.Docs), plural.Of(len(sent), "document"))
	}
	for i, result := range reply.Docs {
		d := places[i]
		d.Body = nil
		switch {
		case result == nil: // dropped
		case result.Error != nil:
			d.Failure = rest.Shorten(result.Error.String(), rest.MaxReasonBytes)
		case result.Doc == nil || result.Doc.Source == nil:
			return fmt.Errorf("the cluster's answer does not say what becomes of document %q", sent[i].ID)
		case result.Doc.Routing != d.Routing:
			d.Failure = "an ingest pipeline gives the document a routing of its own; " + keepAddress
		default:
			d.Failure = diversion(index, sent[i].ID, result.Doc.Index, result.Doc.ID)
			if d.Failure == "" {
				d.Body = result.Doc.Source
			}
		}
	}
	return nil
}

// blamePipelines refuses each unexplained put that its index's pipelines fail when they are tried
// on it. On OpenSearch a processor's error can look like any other fault of the server.
func (b *bulk) blamePipelines(ctx context.Context) error {
	for index, places := range b.unexplained {
		found, err := b.engine.OutlineOf(ctx, index)
		if err != nil {
			return err
		}
		ids, documents := make([]string, len(places)), make([]model.Document, len(places))
		for n, place := range places {
			e := b.events[b.rejections[place].Item]
			ids[n], documents[n] = e.ID, model.Document{Body: e.Body, Routing: e.Routing}
		}
		// A user who may not try the pipelines gets a failure for each. That is safe, since it is listed.
		made, err := b.Preview(ctx, index, found.Settings.Index.Pipelines(), ids, documents)
		if err != nil {
			return err
		}
		for n, place := range places {
			if made[n].Failure != "" {
				b.rejections[place].Verdict = model.Refused
			}
		}
	}
	return nil
}
