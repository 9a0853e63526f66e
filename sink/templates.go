package sink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/model"
)

const (
	durability      = "index.translog.durability"
	lifecyclePolicy = "index.lifecycle.name"
)

// overridingTemplates spells out the defaults that Tidemark relies on, because
// a request outranks an index template. The user's own values stay.
func (b blueprint) overridingTemplates(inherited object) blueprint {
	settings := object{durability: quoted("request")}
	for _, block := range []string{"write", "read", "metadata", "read_only", "read_only_allow_delete"} {
		settings["index.blocks."+block] = json.RawMessage("null")
	}
	maps.Copy(settings, b.Settings)
	parameters := object{
		"_source":  json.RawMessage(`{"enabled":true,"includes":[],"excludes":[]}`),
		"_routing": json.RawMessage(`{"required":false}`),
	}
	if b.routesAll {
		delete(parameters, "_routing")
	}
	maps.Copy(parameters, b.Mappings.parameters)
	b.Settings, b.Mappings.parameters = settings, parameters
	return b.storingSource(inherited)
}

// hazards are the settings under which an index can lose what it acknowledged.
type hazards struct {
	Translog  struct{ Durability string }
	Lifecycle struct{ Name string }
}

func isAsync(durability string) bool { return strings.EqualFold(durability, "async") }

// corrections undo the hazards that own, the user's settings, does not ask for.
func (h hazards) corrections(own object) object {
	corrections := object{}
	if isAsync(h.Translog.Durability) && !isAsync(own.text(durability)) {
		corrections[durability] = quoted("request")
	}
	if h.Lifecycle.Name != "" && own[lifecyclePolicy] == nil {
		corrections[lifecyclePolicy] = json.RawMessage("null")
	}
	return corrections
}

// FixSettings undoes the settings of a generation that can lose documents,
// unless its definition asks for them. It reports whether some may be lost already.
func (c *Client) FixSettings(ctx context.Context, g model.Generation) (lossy bool, err error) {
	own, err := flatSettings(g.Definition.Settings)
	if err != nil {
		return false, err
	}
	index, err := c.outlineOf(ctx, g.Index())
	if err != nil {
		return false, err
	}
	if err := c.detachPolicies(ctx, g.Index(), index, own); err != nil {
		return false, err
	}
	corrections := index.Settings.Index.corrections(own)
	corrected, err := c.correct(ctx, g.Index(), corrections)
	return corrected && corrections[durability] != nil, err
}

// outlineOf is empty for an index that is missing, which the leader notices elsewhere.
func (c *Client) outlineOf(ctx context.Context, index string) (outline, error) {
	found, err := c.outlines(ctx, index)
	if hasCause(err, indexNotFound) {
		return outline{}, nil
	}
	return found[index], wrap(err, "look up %s", index)
}

// correct only warns if the engine declines, so one blocked index holds up no other.
func (c *Client) correct(ctx context.Context, index string, corrections object) (corrected bool, err error) {
	if len(corrections) == 0 {
		return false, nil
	}
	settings, err := json.Marshal(corrections)
	if err != nil {
		return false, err
	}
	err = c.putSettings(ctx, index, corrections)
	if declined(err) {
		c.log.Warn("cannot correct settings that can lose documents; PUT them to the index's _settings", "index", index, "settings", string(settings), "error", err)
		return false, nil
	}
	if err == nil {
		c.log.Warn("corrected settings that can lose documents", "index", index, "settings", string(settings))
	}
	return err == nil, wrap(err, "correct the settings of %s", index)
}

// declined reports an answer that blames a block, a privilege or the request.
func declined(err error) bool {
	e, ok := errors.AsType[*statusError](err)
	return ok && e.status < http.StatusInternalServerError
}

// checkHazards warns of the hazards of an index that exists.
func checkHazards(subject, index string, h hazards, own object) (findings []model.Finding) {
	warn := func(seen, fix string) {
		findings = append(findings, model.NewFinding(model.Warning, subject, seen, fix))
	}
	corrections := h.corrections(own)
	if corrections[durability] != nil {
		warn(index+" has "+durability+": async, so a crash of a node loses acknowledged documents", "`tidemark run` sets it to request")
	}
	if corrections[lifecyclePolicy] != nil {
		warn(fmt.Sprintf("%s has the lifecycle policy %q, which may delete it or roll it over", index, h.Lifecycle.Name), "`tidemark run` detaches it")
	}
	return findings
}

// checkOwnSettings warns of a hazard that the user asks for, and so gets.
func checkOwnSettings(alias string, definition model.Definition) []model.Finding {
	// checkDefinition reports settings that cannot be read.
	if own, err := flatSettings(definition.Settings); err != nil || !isAsync(own.text(durability)) {
		return nil
	}
	return []model.Finding{model.NewFinding(model.Warning, configKey(alias, "settings"),
		"with translog.durability: async, a crash of a node loses acknowledged documents, and Tidemark does not notice",
		"remove that setting and rebuild, or run `tidemark verify "+alias+" --repair` after each crash")}
}

// templateProblem returns a ConfigError if a composable template asks for what no
// request can override. It is nil too if the cluster will not say: creating the index then fails.
func (c *Client) templateProblem(ctx context.Context, key, index string, routed bool) error {
	var simulated struct {
		Template struct {
			Mappings struct {
				Routing struct{ Required bool } `json:"_routing"`
			}
		}
	}
	err := c.call(ctx, esapi.IndicesSimulateIndexTemplateRequest{Name: url.PathEscape(index)}, &simulated)
	streams, listErr := c.isForDataStreams(ctx, index)
	openSearch, engineErr := c.openSearchMajor(ctx)
	if err = errors.Join(err, listErr, engineErr); err != nil {
		c.log.Debug("cannot ask which index template applies", "index", index, "error", err)
	}
	switch {
	case streams:
		return unfitTemplate(key, "makes "+index+" a data stream, whose documents cannot be replaced")
	case simulated.Template.Mappings.Routing.Required && !routed && openSearch == 0 && engineErr == nil: // OpenSearch lets it be overridden
		return unfitTemplate(key, "makes "+index+" require a routing, which its documents lack")
	}
	return nil
}

func unfitTemplate(key, effect string) error {
	return model.Mistake(key, "an index template %s", effect).Fix("choose another name, or narrow the template's index_patterns")
}

func (c *Client) checkTemplate(ctx context.Context, subject, index string, routed bool) []model.Finding {
	if mistake, ok := errors.AsType[*model.ConfigError](c.templateProblem(ctx, subject, index, routed)); ok {
		return []model.Finding{mistake.Finding()}
	}
	return nil
}
