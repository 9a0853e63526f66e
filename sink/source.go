package sink

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
)

// Comparisons read _source, and need it as it was written. An engine that rebuilds it from the
// indexed values reformats dates, drops nulls and sorts arrays, so such an index never equals MySQL.

const sourceMode = "index.mapping.source.mode"

// vectorSettings has, for each type of vector, the setting that takes it out of _source.
// Elasticsearch from 9.2 and OpenSearch from 3 turn it on by default, and earlier ones may not know it.
var vectorSettings = map[string]string{denseVector: "index.mapping.exclude_source_vectors", knnVector: "index.knn.derived_source.enabled"}

// sourceSettings are those that choose what becomes of _source. They are fixed when an
// index is created, and each is unknown to some engine, so one is sent only to override a template.
var sourceSettings = map[string]struct {
	harmful []string
	safe    string
}{
	"index.derived_source.enabled": {[]string{"true"}, "false"},
	sourceMode:                     {[]string{"synthetic", "disabled"}, "stored"},
	"index.mode":                   {[]string{"logsdb", "time_series"}, "standard"},
}

// unstoredSource returns the keys of those flat settings under which _source is not stored.
func unstoredSource(settings object) []string {
	if strings.EqualFold(settings.text(sourceMode), "stored") { // it outranks the index's mode
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(sourceSettings)), func(key string) bool {
		return !slices.Contains(sourceSettings[key].harmful, strings.ToLower(settings.text(key)))
	})
}

// storingSource adds the settings that override a template's or the engine's choice not to store all of _source.
func (b blueprint) storingSource(inherited object) blueprint {
	settings := object{}
	for _, key := range unstoredSource(inherited) {
		settings[key] = quoted(sourceSettings[key].safe)
	}
	for kind, key := range vectorSettings {
		if len(b.Mappings.pathsOf("", kind)) > 0 {
			settings[key] = quoted("false")
		}
	}
	maps.Copy(settings, b.Settings)
	b.Settings = settings
	return b
}

// sourceProblem returns a ConfigError if the user's own settings or mappings keep _source from being stored.
func (b blueprint) sourceProblem(alias string) error {
	const problem = "with %s: %s the engine does not store _source as it was written, which Tidemark compares with MySQL"
	if keys := unstoredSource(b.Settings); len(keys) > 0 {
		return model.Mistake(configKey(alias, "settings"), problem, keys[0], b.Settings.text(keys[0])).Fix("remove that setting")
	}
	var source struct{ Mode string }
	if json.Unmarshal(b.Mappings.parameters["_source"], &source) == nil && isUnstoredMode(source.Mode) {
		return model.Mistake(configKey(alias, "mappings"), problem, "_source.mode", source.Mode).Fix("remove that mode")
	}
	return nil
}

func isUnstoredMode(mode string) bool {
	return slices.Contains(sourceSettings[sourceMode].harmful, strings.ToLower(mode))
}

// unstoredSourceReason names the setting under which an index does not store _source, or returns "".
func (c *Client) unstoredSourceReason(ctx context.Context, index string) (string, error) {
	settings, err := c.actualSettings(ctx, index)
	keys := unstoredSource(settings)
	if len(keys) == 0 {
		return "", err
	}
	return fmt.Sprintf("%s: %s", keys[0], settings.text(keys[0])), nil
}

// refuseAlteredSource deletes a new index whose _source a template has altered after all: the
// engine joined the template's lists to ours, or did not let the user read the template.
func (c *Client) refuseAlteredSource(ctx context.Context, key, index string, b blueprint) error {
	actual, err := c.actualMapping(ctx, index)
	if err != nil {
		return err
	}
	setting, err := c.unstoredSourceReason(ctx, index)
	var mistake error
	switch source := actual.parameters["_source"]; {
	case err != nil:
		return err
	case setting != "" && len(unstoredSource(b.Settings)) == 0:
		mistake = unfitTemplate(key, "gives "+index+" "+setting+", under which _source is not stored as it was written")
	case source != nil && b.Mappings.parameters["_source"] == nil && harms(source):
		mistake = trimmedByTemplate(key, index)
	default:
		return nil
	}
	if err := c.DeleteIndex(ctx, index); err != nil {
		return err
	}
	return mistake
}

func trimmedByTemplate(key, index string) error {
	return unfitTemplate(key, "leaves fields out of the _source of "+index+", which Tidemark reads back")
}
