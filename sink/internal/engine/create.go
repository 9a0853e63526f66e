package engine

import (
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/sink/internal/mapping"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// Blueprint is the body that creates an index.
type Blueprint struct {
	Settings rawjson.Object  `json:"settings"`
	Mappings mapping.Mapping `json:"mappings"`
	Aliases  AliasSet        `json:"aliases,omitempty"`
	// RoutesAll is set if a template may require a routing.
	RoutesAll bool `json:"-"`
	// UserSettings names those of Settings that the user gave.
	UserSettings []string `json:"-"`
}

// CreateIndex blames key for a template that it cannot override.
func (c *Client) CreateIndex(ctx context.Context, key, index string, b Blueprint) error {
	whole, err := c.hideBookkeeping(ctx, b.overridingTemplates(c.Inheritance(ctx, index).Settings))
	if err != nil {
		return err
	}
	err = negotiate(whole, func(b Blueprint) error {
		body, err := rest.JSONBody(b)
		if err != nil {
			return err
		}
		return c.Change(ctx, esapi.IndicesCreateRequest{Index: url.PathEscape(index), Body: body, Timeout: c.ServerWait()})
	})
	if err != nil {
		return err
	}
	return c.refuseAlteredSource(ctx, key, index, b)
}

// Rehearse has the engine validate a blueprint as a template that it does not store.
func (c *Client) Rehearse(ctx context.Context, b Blueprint) error {
	err := negotiate(b, func(b Blueprint) error {
		body, err := rest.JSONBody(struct {
			Patterns []string  `json:"index_patterns"`
			Priority int       `json:"priority"`
			Template Blueprint `json:"template"`
		}{[]string{"tidemark-rehearsal"}, 1_987_654_321, b}) // a priority shared with a stored template is an error
		if err != nil {
			return err
		}
		return c.Call(ctx, esapi.IndicesSimulateTemplateRequest{Body: body}, &struct{}{})
	})
	if refused := rest.Refusal(err); refused != nil {
		refused.Text = aboutTemplate.ReplaceAllString(refused.Text, "$1$2")
	}
	return err
}

// aboutTemplate matches the talk of a template, which the user never wrote, around the cause.
var aboutTemplate = regexp.MustCompile(`^.*\[simulate_template_[^\]]*\](?:[^;]*; caused by (.*)| invalid, cause \[(.*)\])$`)

// RehearseOver rehearses and returns the index that b would really become. A template
// may supply what b needs, such as an analyzer, or forbid what it has.
func (c *Client) RehearseOver(ctx context.Context, alias string, in Inheritance, b Blueprint) (Blueprint, error) {
	if in.trimsSource && b.Mappings.Parameters["_source"] == nil {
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
	if len(b.Mappings.Properties) == 0 {
		maps.DeleteFunc(in.Settings, func(key string, _ json.RawMessage) bool { return strings.HasPrefix(key, "index.sort.") })
	}
	if len(in.Settings)+len(in.mappings.Parameters)+len(in.mappings.Properties) == 0 {
		return b, c.Rehearse(ctx, b)
	}
	whole := b.overridingTemplates(in.Settings)
	settings := maps.Clone(in.Settings)
	maps.Copy(settings, whole.Settings)
	maps.DeleteFunc(settings, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	whole.Settings, whole.Mappings = settings, mapping.Overlay(in.mappings, whole.Mappings)
	err := c.Rehearse(ctx, whole)
	if refused := rest.Refusal(err); refused != nil && c.Rehearse(ctx, b) == nil {
		return b, unfitTemplate("indexes."+alias, "makes the cluster refuse "+in.index+": "+refused.Text)
	}
	return whole, err
}
