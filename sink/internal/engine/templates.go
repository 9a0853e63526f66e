package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"path"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/mapping"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
)

// Inheritance is what index templates would give a new index.
type Inheritance struct {
	index    string
	Settings rawjson.Object
	mappings mapping.Mapping
	// legacy is set if they are legacy templates, and trimsSource if one has lists for _source.
	legacy, trimsSource bool
}

// template is the part that composable and legacy templates share.
type template struct {
	Settings json.RawMessage
	Mappings mapping.Mapping
}

// Inheritance is empty if the cluster will not say. Creating the index is then the test.
func (c *Client) Inheritance(ctx context.Context, index string) Inheritance {
	in := Inheritance{index: index, Settings: rawjson.Object{}}
	templates, legacy, err := c.templatesOf(ctx, index)
	in.legacy = legacy
	for _, t := range templates {
		settings, unreadable := FlatSettings(t.Settings)
		err = cmp.Or(err, unreadable)
		// It comes of a data stream, which TemplateProblem reports, or of an index mode, which is overridden.
		delete(t.Mappings.Parameters, "_data_stream_timestamp")
		maps.Copy(in.Settings, settings)
		in.mappings = mapping.Overlay(in.mappings, t.Mappings)
		var source struct{ Includes, Excludes []string }
		if json.Unmarshal(t.Mappings.Parameters["_source"], &source) == nil {
			in.trimsSource = in.trimsSource || len(source.Includes)+len(source.Excludes) > 0
		}
	}
	if err != nil {
		c.Log.Debug("cannot ask which index templates apply", "index", index, "error", err)
		return Inheritance{Settings: rawjson.Object{}}
	}
	return in
}

// templatesOf returns the templates that match, the weakest first. Legacy ones count only if no composable one does.
func (c *Client) templatesOf(ctx context.Context, index string) (_ []template, legacy bool, _ error) {
	var simulated struct{ Template *template }
	if err := c.Call(ctx, esapi.IndicesSimulateIndexTemplateRequest{Name: url.PathEscape(index)}, &simulated); err != nil {
		return nil, false, err
	} else if simulated.Template != nil {
		return []template{*simulated.Template}, false, nil
	}
	type legacyTemplate struct {
		template
		Order    int
		Patterns []string `json:"index_patterns"`
	}
	var stored map[string]legacyTemplate
	if err := c.Call(ctx, esapi.IndicesGetTemplateRequest{}, &stored); err != nil {
		return nil, true, err
	}
	ordered := slices.SortedFunc(maps.Values(stored), func(a, b legacyTemplate) int { return cmp.Compare(a.Order, b.Order) })
	matching := lists.Filter(ordered, func(t legacyTemplate) bool { return anyMatches(t.Patterns, index) })
	return lists.Map(matching, func(t legacyTemplate) template { return t.template }), true, nil
}

func anyMatches(patterns []string, index string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, err := path.Match(pattern, index)
		return matched && err == nil
	})
}

// isForDataStreams reports whether the composable template that applies makes data streams.
// It reads the templates themselves, because OpenSearch's simulation does not say.
func (c *Client) isForDataStreams(ctx context.Context, index string) (bool, error) {
	var stored struct {
		Templates []struct {
			Template struct {
				Patterns   []string `json:"index_patterns"`
				Priority   int64
				DataStream *struct{} `json:"data_stream"`
			} `json:"index_template"`
		} `json:"index_templates"`
	}
	err := c.Call(ctx, esapi.IndicesGetIndexTemplateRequest{FilterPath: []string{"-index_templates.index_template.template"}}, &stored)
	streams, highest := false, int64(-1)
	for _, named := range stored.Templates {
		if t := named.Template; t.Priority > highest && anyMatches(t.Patterns, index) {
			streams, highest = t.DataStream != nil, t.Priority
		}
	}
	return streams, err
}

// overridingTemplates states the defaults that Tidemark relies on, because
// a request outranks an index template. The user's own values stay.
func (b Blueprint) overridingTemplates(inherited rawjson.Object) Blueprint {
	settings := rawjson.Object{Durability: rawjson.Quoted("request")}
	for _, block := range []string{"write", "read", "metadata", "read_only", "read_only_allow_delete"} {
		settings["index.blocks."+block] = json.RawMessage("null")
	}
	maps.Copy(settings, b.Settings)
	parameters := rawjson.Object{
		"_source":  json.RawMessage(`{"enabled":true,"includes":[],"excludes":[]}`),
		"_routing": json.RawMessage(`{"required":false}`),
	}
	if b.RoutesAll {
		delete(parameters, "_routing")
	}
	maps.Copy(parameters, b.Mappings.Parameters)
	b.Settings, b.Mappings.Parameters = settings, parameters
	return b.storingSource(inherited)
}

// TemplateProblem returns a ConfigError if a composable template asks for what no
// request can override. It is nil too if the cluster will not say: creating the index then fails.
func (c *Client) TemplateProblem(ctx context.Context, key, index string, routed bool) error {
	var simulated struct {
		Template struct {
			Mappings struct {
				Routing struct{ Required bool } `json:"_routing"`
			}
		}
	}
	err := c.Call(ctx, esapi.IndicesSimulateIndexTemplateRequest{Name: url.PathEscape(index)}, &simulated)
	streams, listErr := c.isForDataStreams(ctx, index)
	openSearch, engineErr := c.openSearchMajor(ctx)
	if err = errors.Join(err, listErr, engineErr); err != nil {
		c.Log.Debug("cannot ask which index template applies", "index", index, "error", err)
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
