package sink

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/model"
)

const (
	defaultPipeline = "index.default_pipeline"
	finalPipeline   = "index.final_pipeline"
	noPipeline      = "_none"
	// dropped is the result of a write that a pipeline discards.
	dropped = "noop"

	pipelineGrant = "grant the cluster privilege read_pipeline"
	keepAddress   = "Tidemark finds a document by its index and id, so remove that processor"
)

// ingestSettings are an index's pipelines, among settings that are not flat.
type ingestSettings struct {
	Default string `json:"default_pipeline"`
	Final   string `json:"final_pipeline"`
}

func (s ingestSettings) pipelines() []string {
	return slices.DeleteFunc([]string{s.Default, s.Final}, func(name string) bool { return name == "" || name == noPipeline })
}

// pipelinesIn returns the pipelines that flat settings name, in the order in which they run.
func pipelinesIn(settings object) []string {
	name := func(key string) (text string) {
		if settings[key] != nil && json.Unmarshal(settings[key], &text) != nil {
			return settings.text(key)
		}
		return text
	}
	return ingestSettings{name(defaultPipeline), name(finalPipeline)}.pipelines()
}

// setPipeline makes ingest_pipeline a setting of the index, so that a sink needs no definition.
func setPipeline(settings object, alias string, definition model.Definition) error {
	if definition.IngestPipeline == "" {
		return nil
	}
	if settings[defaultPipeline] != nil {
		return model.Misconfigured(configKey(alias, "ingest_pipeline"), "settings has default_pipeline, which means the same; remove one")
	}
	settings[defaultPipeline] = quoted(definition.IngestPipeline)
	return nil
}

// mayBlamePipeline reports an answer that a missing or failing pipeline gives to a write.
func mayBlamePipeline(err error) bool {
	e, ok := errors.AsType[*statusError](err)
	return ok && (e.cause.blamesRequest(e.status) || e.cause.fromProcessor(e.status))
}

// blamePipelines refuses each unexplained put that its index's pipelines fail when they are tried
// on it. On OpenSearch a processor's error can look like any other fault of the server.
func (b *bulk) blamePipelines(ctx context.Context) error {
	for index, places := range b.unexplained {
		found, err := b.outlineOf(ctx, index)
		if err != nil {
			return err
		}
		ids, documents := make([]string, len(places)), make([]model.Document, len(places))
		for n, place := range places {
			e := b.events[b.rejections[place].Item]
			ids[n], documents[n] = e.ID, model.Document{Body: e.Body, Routing: e.Routing}
		}
		// A user who may not try the pipelines gets a failure for each. That is safe, since it is listed.
		made, err := b.Preview(ctx, index, found.Settings.Index.pipelines(), ids, documents)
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
	settings, err := c.actualSettings(ctx, index)
	if err != nil {
		return model.Storage{}, err
	}
	actual, err := c.actualMapping(ctx, index)
	if err != nil {
		return model.Storage{}, err
	}
	var trimmed struct{ Includes, Excludes []string }
	if source := actual.parameters["_source"]; source != nil {
		err = c.decode(source, &trimmed)
	}
	vectors := actual.pathsOf("", denseVector, knnVector, "sparse_vector", "rank_vectors")
	return model.Storage{Pipelines: pipelinesIn(settings), Includes: trimmed.Includes, Excludes: trimmed.Excludes, Vectors: vectors}, err
}

// Preview returns what ingest pipelines make of documents, and stores nothing.
func (c *Client) Preview(ctx context.Context, index string, pipelines, ids []string, documents []model.Document) ([]model.Document, error) {
	made := slices.Clone(documents)
	for _, name := range pipelines {
		if err := c.simulate(ctx, index, name, ids, made); err != nil {
			return nil, wrap(err, "try the ingest pipeline %q", name)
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
	body, err := jsonBody(map[string][]simulatedDocument{"docs": sent})
	if err != nil {
		return err
	}
	var reply struct {
		Docs []*struct {
			Doc   *simulatedDocument
			Error *cause
		}
	}
	err = c.call(ctx, esapi.IngestSimulateRequest{PipelineID: url.PathEscape(name), Body: body}, &reply)
	forbidden, unfit := hasStatus(err, http.StatusForbidden), refusal(err) != nil || hasStatus(err, http.StatusRequestEntityTooLarge)
	switch half := len(ids) / 2; {
	case unfit && half > 0:
		if err := c.simulate(ctx, index, name, ids[:half], documents[:half]); err != nil {
			return err
		}
		return c.simulate(ctx, index, name, ids[half:], documents[half:])
	case forbidden || unfit:
		reason := fmt.Sprintf("cannot try the ingest pipeline %q: %v", name, err)
		if forbidden {
			reason = fmt.Sprintf("the user may not try the ingest pipeline %q; %s", name, pipelineGrant)
		}
		for _, d := range places {
			d.Body, d.Failure = nil, reason
		}
		return nil
	case err != nil:
		return err
	case len(reply.Docs) != len(sent):
		return fmt.Errorf("the cluster answered for %d of %d documents", len(reply.Docs), len(sent))
	}
	for i, result := range reply.Docs {
		d := places[i]
		d.Body = nil
		switch {
		case result == nil: // dropped
		case result.Error != nil:
			d.Failure = shorten(result.Error.String(), maxReasonBytes)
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

// pipelineProblem returns a ConfigError if a pipeline is missing, or plainly moves documents.
func (c *Client) pipelineProblem(ctx context.Context, key, name string) error {
	var found map[string]struct{ Processors []map[string]object }
	err := c.call(ctx, esapi.IngestGetPipelineRequest{PipelineID: url.PathEscape(name)}, &found)
	if err != nil && !hasStatus(err, http.StatusNotFound) {
		return wrap(err, "look up the ingest pipeline %q", name)
	}
	stored, exists := found[name]
	if !exists {
		return model.Mistake(key, "the ingest pipeline %q does not exist", name).Fix("create it with PUT /_ingest/pipeline/NAME, or correct the name")
	}
	for _, processor := range stored.Processors {
		for kind, options := range processor {
			target := options.text("target_field")
			if kind == "set" {
				target = options.text("field")
			}
			if kind == "reroute" || kind == "date_index_name" || slices.Contains([]string{"_id", "_index", "_routing", "_version", "_version_type"}, target) {
				return model.Mistake(key, "a %s processor of the ingest pipeline %q changes a document's %s", kind, name, cmp.Or(target, "_index")).
					Fix("Tidemark must set that itself, so remove the processor")
			}
		}
	}
	return nil
}

// checkPipelines looks at the pipelines of an alias's generations, and at those that the next one would get.
func (c *Client) checkPipelines(ctx context.Context, alias string, definition model.Definition, state *model.State) (findings []model.Finding) {
	subject := "indexes." + alias
	own, err := flatSettings(definition.Settings)
	if err != nil || setPipeline(own, alias, definition) != nil || nameProblem(alias) != "" {
		return nil // other checks report these
	}
	next := c.inheritance(ctx, model.Generation{Alias: alias, Number: 1}.Index()).settings
	maps.Copy(next, own)
	names := pipelinesIn(next)
	for _, g := range state.Generations {
		if g.Alias == alias {
			index, err := c.outlineOf(ctx, g.Index())
			if err != nil {
				return []model.Finding{c.findingOf(subject, err, "")}
			}
			names = append(names, index.Settings.Index.pipelines()...)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		err := c.pipelineProblem(ctx, subject, name)
		switch mistake, misconfigured := errors.AsType[*model.ConfigError](err); {
		case misconfigured:
			findings = append(findings, mistake.Finding())
		case hasStatus(err, http.StatusForbidden):
			findings = append(findings, model.NewFinding(model.Warning, subject,
				fmt.Sprintf("the user may not read or try the ingest pipeline %q, so every comparison finds every document stale", name), pipelineGrant))
		case err != nil:
			findings = append(findings, c.findingOf(subject, err, ""))
		}
	}
	return findings
}
