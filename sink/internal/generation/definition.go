package generation

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/format"
	"github.com/tidemark/tidemark/sink/internal/mapping"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// ConfigKey names part of an index's configuration. The alias may be unknown.
func ConfigKey(alias, part string) string {
	if alias == "" {
		return part
	}
	return "indexes." + alias + "." + part
}

func (m *Manager) blueprint(alias string, definition model.Definition, fields []model.Field, types mapping.Types) (engine.Blueprint, error) {
	settings, err := engine.FlatSettings(definition.Settings)
	if err != nil {
		return engine.Blueprint{}, model.Misconfigured(ConfigKey(alias, "settings"), "%v", err)
	}
	userSettings := slices.Collect(maps.Keys(settings))
	if _, set := settings[engine.GcDeletes]; !set {
		settings[engine.GcDeletes] = m.engine.DeleteMemory()
	}
	if err := cmp.Or(SetPipeline(settings, alias, definition), fitPartition(settings, alias)); err != nil {
		return engine.Blueprint{}, err
	}
	if _, err := DefinedAliases(alias, definition); err != nil {
		return engine.Blueprint{}, err
	}
	user, meta, err := UserMapping(alias, definition)
	if err != nil {
		return engine.Blueprint{}, err
	}
	stored, err := json.Marshal(definition)
	if err != nil {
		return engine.Blueprint{}, rest.Wrap(err, "encode the definition")
	}
	merged, err := mapping.Overlay(mapping.Derive(fields, types), user).WithTemplates(fields, types)
	if err != nil {
		return engine.Blueprint{}, model.Misconfigured(ConfigKey(alias, "mappings"), "%v", err)
	}
	if settings[mapping.KNNSetting] == nil && len(merged.PathsOf("", mapping.KNNVector)) > 0 {
		settings[mapping.KNNSetting] = rawjson.Quoted("true")
	}
	merged.Parameters["_meta"], err = format.Mark{Pipeline: m.pipeline.Name, Definition: string(stored)}.AddTo(meta)
	return engine.Blueprint{Settings: settings, Mappings: merged, RoutesAll: RoutesAll(definition), UserSettings: userSettings}, err
}

// named returns the blueprint with the name of its index in the mark.
func named(b engine.Blueprint, index string) (_ engine.Blueprint, err error) {
	var meta rawjson.Object
	var mark format.Mark
	if err := json.Unmarshal(b.Mappings.Parameters["_meta"], &meta); err != nil {
		return b, err
	}
	if err := json.Unmarshal(meta[format.MarkKey], &mark); err != nil {
		return b, err
	}
	mark.Index = index
	b.Mappings.Parameters = maps.Clone(b.Mappings.Parameters)
	b.Mappings.Parameters["_meta"], err = mark.AddTo(meta)
	return b, err
}

func UserMapping(alias string, definition model.Definition) (user mapping.Mapping, meta rawjson.Object, err error) {
	key := ConfigKey(alias, "mappings")
	if len(definition.Mappings) == 0 {
		return user, nil, nil
	}
	var root struct {
		Meta   rawjson.Object `json:"_meta"`
		Source rawjson.Object `json:"_source"`
	}
	switch {
	case json.Unmarshal(definition.Mappings, &user) != nil || json.Unmarshal(definition.Mappings, &root) != nil:
		err = model.Misconfigured(key, "it and each field in it must be an object, as in {properties: {title: {type: text}}}")
	case root.Meta[format.MarkKey] != nil:
		err = model.Misconfigured(key, "_meta.%s is where Tidemark marks its indexes; use another key", format.MarkKey)
	case root.Source.Text("enabled") == "false":
		err = model.Misconfigured(key, "_source is disabled, but Tidemark reads it to compare the index with MySQL; remove that setting")
	}
	return user, root.Meta, err
}

// SetPipeline makes ingest_pipeline a setting of the index, so that a sink needs no definition.
func SetPipeline(settings rawjson.Object, alias string, definition model.Definition) error {
	if definition.IngestPipeline == "" {
		return nil
	}
	if settings[engine.DefaultPipeline] != nil {
		return model.Misconfigured(ConfigKey(alias, "ingest_pipeline"), "settings has default_pipeline, which means the same; remove one")
	}
	settings[engine.DefaultPipeline] = rawjson.Quoted(definition.IngestPipeline)
	return nil
}

// fitPartition makes a partition count in the index's own shards, as findRoutings needs.
// By default the engine counts it in far smaller parts, and most routings stay on one shard.
func fitPartition(settings rawjson.Object, alias string) error {
	if settings.Number(engine.PartitionSize, 1) == 1 || settings[engine.ShardCount] == nil {
		return nil
	}
	if shards := settings.Number(engine.ShardCount, 1); settings.Number(engine.RoutingShards, shards) != shards {
		return model.Mistake(ConfigKey(alias, "settings"), "with routing_partition_size, number_of_routing_shards must equal number_of_shards").Fix("remove it")
	}
	settings[engine.RoutingShards] = settings[engine.ShardCount]
	return nil
}

// RoutesAll reports whether every document of the definition has a routing.
func RoutesAll(definition model.Definition) bool {
	return !slices.ContainsFunc(definition.EachSource(), func(source model.Definition) bool { return source.Routing == "" })
}

// routingProblem returns a ConfigError if the mapping would refuse documents for their lack of a routing.
func routingProblem(b engine.Blueprint, alias string, definition model.Definition) error {
	key := ConfigKey(alias, "routing")
	if required := b.Mappings.Parameters["_routing"]; required != nil && engine.BlocksDocuments(required) && !b.RoutesAll {
		if len(definition.Sources) > 0 {
			return model.Mistake(ConfigKey(alias, "sources"), "mappings has _routing.required, and a source has no routing").Fix("give each source a routing")
		}
		return model.Mistake(key, "mappings has _routing.required, and no routing is given").Fix("name the column to route by, or remove _routing")
	}
	if joins := b.Mappings.PathsOf("", "join"); len(joins) > 0 && !definition.Routed() {
		return model.Mistake(key, "%s is a join field, and no routing is given", joins[0]).Fix("route each child by its parent's id")
	}
	return nil
}

// sourceProblem returns a ConfigError if the user's own settings or mappings keep _source from being stored.
func sourceProblem(b engine.Blueprint, alias string) error {
	const problem = "with %s: %s the engine does not store _source as it was written, which Tidemark compares with MySQL"
	if keys := engine.UnstoredSource(b.Settings); len(keys) > 0 {
		return model.Mistake(ConfigKey(alias, "settings"), problem, keys[0], b.Settings.Text(keys[0])).Fix("remove that setting")
	}
	var source struct{ Mode string }
	if json.Unmarshal(b.Mappings.Parameters["_source"], &source) == nil && engine.IsUnstoredMode(source.Mode) {
		return model.Mistake(ConfigKey(alias, "mappings"), problem, "_source.mode", source.Mode).Fix("remove that mode")
	}
	return nil
}

// unroutable returns a ConfigError if the definition has a routing, and the cluster allows none.
func (m *Manager) unroutable(ctx context.Context, alias string, definition model.Definition) error {
	if !definition.Routed() {
		return nil
	}
	if serverless, err := m.engine.IsServerless(ctx); !serverless {
		return err
	}
	return model.Mistake(ConfigKey(alias, "routing"), "Elastic Serverless allows no routing and hides its shards, "+
		"so the promise that a deleted document stays deleted cannot be kept").Fix("remove routing, or use a hosted deployment")
}

// PipelinesOf returns the ingest pipelines that the definition names, in the order in which they run.
func (m *Manager) PipelinesOf(alias string, definition model.Definition) ([]string, error) {
	b, err := m.blueprint(alias, definition, nil, mapping.PreferredTypes)
	return engine.PipelinesIn(b.Settings), err
}
