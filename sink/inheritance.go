package sink

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// inheritance is what index templates would give a new index.
type inheritance struct {
	index    string
	settings object
	mappings mapping
	// legacy is set if they are legacy templates, and trimsSource if one has lists for _source.
	legacy, trimsSource bool
}

// template is the part that composable and legacy templates share.
type template struct {
	Settings json.RawMessage
	Mappings mapping
}

// inheritance is empty if the cluster will not say. Creating the index is then the test.
func (c *Client) inheritance(ctx context.Context, index string) inheritance {
	in := inheritance{index: index, settings: object{}}
	templates, legacy, err := c.templatesOf(ctx, index)
	in.legacy = legacy
	for _, t := range templates {
		settings, unreadable := flatSettings(t.Settings)
		err = cmp.Or(err, unreadable)
		// It comes of a data stream, which templateProblem reports, or of an index mode, which is overridden.
		delete(t.Mappings.parameters, "_data_stream_timestamp")
		maps.Copy(in.settings, settings)
		in.mappings = overlay(in.mappings, t.Mappings)
		var source struct{ Includes, Excludes []string }
		if json.Unmarshal(t.Mappings.parameters["_source"], &source) == nil {
			in.trimsSource = in.trimsSource || len(source.Includes)+len(source.Excludes) > 0
		}
	}
	if err != nil {
		c.log.Debug("cannot ask which index templates apply", "index", index, "error", err)
		return inheritance{settings: object{}}
	}
	return in
}

// templatesOf returns the templates that match, the weakest first. Legacy ones count only if no composable one does.
func (c *Client) templatesOf(ctx context.Context, index string) (_ []template, legacy bool, _ error) {
	var simulated struct{ Template *template }
	if err := c.call(ctx, esapi.IndicesSimulateIndexTemplateRequest{Name: url.PathEscape(index)}, &simulated); err != nil {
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
	if err := c.call(ctx, esapi.IndicesGetTemplateRequest{}, &stored); err != nil {
		return nil, true, err
	}
	var templates []template
	for _, t := range slices.SortedFunc(maps.Values(stored), func(a, b legacyTemplate) int { return cmp.Compare(a.Order, b.Order) }) {
		if anyMatches(t.Patterns, index) {
			templates = append(templates, t.template)
		}
	}
	return templates, true, nil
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
	err := c.call(ctx, esapi.IndicesGetIndexTemplateRequest{FilterPath: []string{"-index_templates.index_template.template"}}, &stored)
	streams, highest := false, int64(-1)
	for _, named := range stored.Templates {
		if t := named.Template; t.Priority > highest && anyMatches(t.Patterns, index) {
			streams, highest = t.DataStream != nil, t.Priority
		}
	}
	return streams, err
}

// rehearseOver rehearses and returns the index that b would really become. A template
// may supply what b needs, such as an analyzer, or forbid what it has.
func (c *Client) rehearseOver(ctx context.Context, alias string, in inheritance, b blueprint) (blueprint, error) {
	if in.trimsSource && b.Mappings.parameters["_source"] == nil {
		openSearch, err := c.openSearchMajor(ctx)
		if err != nil {
			return b, err
		}
		// Elasticsearch joins a template's lists to ours. OpenSearch does that only for a legacy one, before version 3.
		if openSearch == 0 || in.legacy && openSearch < 3 {
			return b, trimmedByTemplate("indexes."+alias, in.index)
		}
	}
	// Without fields, a template's sort order would seem to name none.
	if len(b.Mappings.properties) == 0 {
		maps.DeleteFunc(in.settings, func(key string, _ json.RawMessage) bool { return strings.HasPrefix(key, "index.sort.") })
	}
	if len(in.settings)+len(in.mappings.parameters)+len(in.mappings.properties) == 0 {
		return b, c.rehearse(ctx, b)
	}
	whole := b.overridingTemplates(in.settings)
	settings := maps.Clone(in.settings)
	maps.Copy(settings, whole.Settings)
	maps.DeleteFunc(settings, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	whole.Settings, whole.Mappings = settings, overlay(in.mappings, whole.Mappings)
	err := c.rehearse(ctx, whole)
	if refused := refusal(err); refused != nil && c.rehearse(ctx, b) == nil {
		return b, unfitTemplate("indexes."+alias, "makes the cluster refuse "+in.index+": "+refused.text)
	}
	return whole, err
}
