package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/sink/internal/mapping"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
)

// Comparisons read _source, and need it as it was written. An engine that rebuilds it from the
// indexed values reformats dates, drops nulls and sorts arrays, so such an index never equals MySQL.

const sourceMode = "index.mapping.source.mode"

// vectorSettings has, for each type of vector, the setting that takes it out of _source.
// Elasticsearch from 9.2 and OpenSearch from 3 turn it on by default, and earlier ones may not know it.
var vectorSettings = map[string]string{mapping.DenseVector: "index.mapping.exclude_source_vectors", mapping.KNNVector: "index.knn.derived_source.enabled"}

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

// UnstoredSource returns the keys of those flat settings under which _source is not stored.
func UnstoredSource(settings rawjson.Object) []string {
	if strings.EqualFold(settings.Text(sourceMode), "stored") { // it outranks the index's mode
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(sourceSettings)), func(key string) bool {
		return !slices.Contains(sourceSettings[key].harmful, strings.ToLower(settings.Text(key)))
	})
}

func IsUnstoredMode(mode string) bool {
	return slices.Contains(sourceSettings[sourceMode].harmful, strings.ToLower(mode))
}

// UnstoredSourceReason names the setting under which an index does not store _source, or returns "".
func (c *Client) UnstoredSourceReason(ctx context.Context, index string) (string, error) {
	settings, err := c.ActualSettings(ctx, index)
	keys := UnstoredSource(settings)
	if len(keys) == 0 {
		return "", err
	}
	return fmt.Sprintf("%s: %s", keys[0], settings.Text(keys[0])), nil
}

// refuseAlteredSource deletes a new index whose _source a template has altered after all: the
// engine joined the template's lists to ours, or did not let the user read the template.
func (c *Client) refuseAlteredSource(ctx context.Context, key, index string, b Blueprint) error {
	actual, err := c.ActualMapping(ctx, index)
	if err != nil {
		return err
	}
	setting, err := c.UnstoredSourceReason(ctx, index)
	var mistake error
	switch source := actual.Parameters["_source"]; {
	case err != nil:
		return err
	case setting != "" && len(UnstoredSource(b.Settings)) == 0:
		mistake = unfitTemplate(key, "gives "+index+" "+setting+", under which _source is not stored as it was written")
	case source != nil && b.Mappings.Parameters["_source"] == nil && BlocksDocuments(source):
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

// storingSource adds the settings that override a template's or the engine's choice not to store all of _source.
func (b Blueprint) storingSource(inherited rawjson.Object) Blueprint {
	settings := rawjson.Object{}
	for _, key := range UnstoredSource(inherited) {
		settings[key] = rawjson.Quoted(sourceSettings[key].safe)
	}
	for kind, key := range vectorSettings {
		if len(b.Mappings.PathsOf("", kind)) > 0 {
			settings[key] = rawjson.Quoted("false")
		}
	}
	if b.Settings.Text(mapping.KNNSetting) == "false" { // the vectors then stay in _source, and OpenSearch refuses to be told so
		delete(settings, vectorSettings[mapping.KNNVector])
	}
	maps.Copy(settings, b.Settings)
	b.Settings = settings
	return b
}

// BlocksDocuments reports whether a _source or a _routing keeps documents from being written or read back whole.
func BlocksDocuments(parameter []byte) bool {
	var p struct {
		Enabled            *bool
		Required           bool
		Mode               string
		Includes, Excludes []string
	}
	readable := json.Unmarshal(parameter, &p) == nil
	return !readable || p.Required || IsUnstoredMode(p.Mode) || p.Enabled != nil && !*p.Enabled || len(p.Includes)+len(UsersExcludes(p.Excludes)) > 0
}
