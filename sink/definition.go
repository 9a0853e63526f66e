package sink

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/model"
)

// markKey is our key in an index's _meta. The others are the user's.
const markKey = "tidemark"

// mark says whose an index is. The JSON inside it is kept as strings, because
// the engine reorders and retypes what it finds in _meta.
type mark struct {
	Format   int    `json:"format"`
	Pipeline string `json:"pipeline"`
	// Index is the name that the generation was created under, which a copy keeps. Earlier releases stored none.
	Index string `json:"index,omitempty"`
	// Definition built the index. The state index has none.
	Definition string `json:"definition,omitempty"`
	// Databases is what the pipeline follows.
	Databases string `json:"databases,omitempty"`
	// AfterLoading holds the settings that were set aside for a fast load.
	AfterLoading string `json:"after_loading,omitempty"`
	// Aliases holds the aliases that a template gave it while another generation was live.
	Aliases string `json:"aliases,omitempty"`
}

// markHead is the part of a mark that says whose it is. It is zero for an index that has none.
type markHead struct {
	Format          int
	Pipeline, Index string
}

func headOf(meta object) (head markHead) {
	if readable := json.Unmarshal(meta[markKey], &head) == nil; !readable || head.Format < 1 {
		return markHead{}
	}
	return head
}

// isCopy reports whether the index has its mark from another of this pipeline's.
func (c *Client) isCopy(index string, meta object) bool {
	head := headOf(meta)
	return head.Pipeline == c.name && head.Index != "" && head.Index != index
}

// markOf returns nil unless this pipeline created the index.
func (c *Client) markOf(index string, meta object) (*mark, error) {
	head := headOf(meta)
	if head.Pipeline != c.name || c.isCopy(index, meta) {
		return nil, nil
	}
	if head.Format > model.NewestFormat {
		return nil, newerFormat("index "+index, head.Format)
	}
	var m mark
	if err := json.Unmarshal(meta[markKey], &m); err != nil {
		return nil, damagedMark(index, err)
	}
	return &m, nil
}

func damagedMark(index string, err error) error {
	return &model.FatalError{Err: fmt.Errorf("_meta.%s of index %s is damaged; restore it, or delete the index to have it built again: %w", markKey, index, err)}
}

// marked returns the JSON of meta with m added, in the newest format.
func (m mark) marked(meta object) (_ json.RawMessage, err error) {
	m.Format = model.NewestFormat
	if meta == nil {
		meta = object{}
	}
	if meta[markKey], err = json.Marshal(m); err != nil {
		return nil, err
	}
	return json.Marshal(meta)
}

// blueprint is the body that creates an index.
type blueprint struct {
	Settings object   `json:"settings"`
	Mappings mapping  `json:"mappings"`
	Aliases  aliasSet `json:"aliases,omitempty"`
	// routesAll is set if a template may require a routing.
	routesAll bool
	// userSettings names those of Settings that the user gave.
	userSettings []string
}

// named returns the blueprint with the name of its index in the mark.
func (b blueprint) named(index string) (_ blueprint, err error) {
	var meta object
	var m mark
	if err := json.Unmarshal(b.Mappings.parameters["_meta"], &meta); err != nil {
		return b, err
	}
	if err := json.Unmarshal(meta[markKey], &m); err != nil {
		return b, err
	}
	m.Index = index
	b.Mappings.parameters = maps.Clone(b.Mappings.parameters)
	b.Mappings.parameters["_meta"], err = m.marked(meta)
	return b, err
}

// configKey names part of an index's configuration. The alias may be unknown.
func configKey(alias, part string) string {
	if alias == "" {
		return part
	}
	return "indexes." + alias + "." + part
}

func (c *Client) blueprint(alias string, definition model.Definition, fields []model.Field, types engineTypes) (blueprint, error) {
	settings, err := flatSettings(definition.Settings)
	if err != nil {
		return blueprint{}, model.Misconfigured(configKey(alias, "settings"), "%v", err)
	}
	userSettings := slices.Collect(maps.Keys(settings))
	if _, set := settings[gcDeletes]; !set {
		settings[gcDeletes] = c.deleteMemory()
	}
	if err := cmp.Or(setPipeline(settings, alias, definition), fitPartition(settings, alias)); err != nil {
		return blueprint{}, err
	}
	if _, err := definedAliases(alias, definition); err != nil {
		return blueprint{}, err
	}
	user, meta, err := userMapping(alias, definition)
	if err != nil {
		return blueprint{}, err
	}
	stored, err := json.Marshal(definition)
	if err != nil {
		return blueprint{}, wrap(err, "encode the definition")
	}
	merged := overlay(deriveMapping(fields, types), user)
	if settings[knnSetting] == nil && len(merged.pathsOf("", knnVector)) > 0 {
		settings[knnSetting] = quoted("true")
	}
	merged.parameters["_meta"], err = mark{Pipeline: c.name, Definition: string(stored)}.marked(meta)
	return blueprint{Settings: settings, Mappings: merged, routesAll: routesAll(definition), userSettings: userSettings}, err
}

func userMapping(alias string, definition model.Definition) (user mapping, meta object, err error) {
	key := configKey(alias, "mappings")
	if len(definition.Mappings) == 0 {
		return user, nil, nil
	}
	var root struct {
		Meta   object `json:"_meta"`
		Source object `json:"_source"`
	}
	switch {
	case json.Unmarshal(definition.Mappings, &user) != nil || json.Unmarshal(definition.Mappings, &root) != nil:
		err = model.Misconfigured(key, "it and each field in it must be an object, as in {properties: {title: {type: text}}}")
	case root.Meta[markKey] != nil:
		err = model.Misconfigured(key, "_meta.%s is where Tidemark marks its indexes; use another key", markKey)
	case root.Source.text("enabled") == "false":
		err = model.Misconfigured(key, "_source is disabled, but Tidemark reads it to compare the index with MySQL; remove that setting")
	}
	return user, root.Meta, err
}

// offer has try put the index's blueprint to the engine, and again with a stand-in for each type that it lacks.
func (c *Client) offer(alias string, definition model.Definition, fields []model.Field, try func(blueprint) error) error {
	types := preferredTypes
	for {
		b, err := c.blueprint(alias, definition, fields, types)
		if err != nil {
			return err
		}
		err = try(b)
		refused := refusal(err)
		if refused == nil || !typesDiffer(fields) || !types.replaceLacking(refused.cause.String()) {
			return err
		}
	}
}

// blameDefinition turns the engine's refusal of a blueprint into a ConfigError.
func blameDefinition(err error, alias string, definition model.Definition) error {
	refused := refusal(err)
	if refused == nil {
		return err
	}
	if match := unevenZones.FindStringSubmatch(refused.cause.String()); match != nil {
		return model.Mistake(configKey(alias, "settings"), "the cluster refuses the number of replicas: %s", refused.text).
			Fix("set number_of_replicas to one less than a multiple of %s", match[1])
	}
	reason := strings.ToLower(refused.cause.String())
	part := "settings"
	if len(definition.Settings) == 0 || !strings.Contains(reason, "setting [") && !strings.Contains(reason, "settings [") &&
		(strings.Contains(reason, "mapper") || strings.Contains(reason, "mapping") || strings.Contains(reason, "limit of ")) {
		part = "mappings"
	}
	return model.Misconfigured(configKey(alias, part), "the cluster refuses the %s: %s", part, refused.text)
}

// rehearse has the engine validate a blueprint as a template that it does not store.
func (c *Client) rehearse(ctx context.Context, b blueprint) error {
	err := negotiate(b, func(b blueprint) error {
		body, err := jsonBody(struct {
			Patterns []string  `json:"index_patterns"`
			Priority int       `json:"priority"`
			Template blueprint `json:"template"`
		}{[]string{"tidemark-rehearsal"}, 1_987_654_321, b}) // a priority shared with a stored template is an error
		if err != nil {
			return err
		}
		return c.call(ctx, esapi.IndicesSimulateTemplateRequest{Body: body}, &struct{}{})
	})
	if refused := refusal(err); refused != nil {
		refused.text = aboutTemplate.ReplaceAllString(refused.text, "$1$2")
	}
	return err
}

// aboutTemplate matches the talk of a template, which the user never wrote, around the cause.
var aboutTemplate = regexp.MustCompile(`^.*\[simulate_template_[^\]]*\](?:[^;]*; caused by (.*)| invalid, cause \[(.*)\])$`)

// Mapping returns the mapping that Create would send. It asks the cluster only
// when a field's type depends on the engine, and takes Elasticsearch's for granted
// if the user is not allowed to ask.
func (c *Client) Mapping(ctx context.Context, definition model.Definition, fields []model.Field) (json.RawMessage, error) {
	var chosen mapping
	err := c.offer("", definition, fields, func(b blueprint) error {
		chosen = b.Mappings
		if !typesDiffer(fields) {
			return nil
		}
		return c.rehearse(ctx, b)
	})
	if err != nil && !hasStatus(err, http.StatusForbidden) {
		return nil, blameDefinition(err, "", definition)
	}
	return json.Marshal(chosen)
}
