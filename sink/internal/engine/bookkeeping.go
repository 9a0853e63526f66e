package engine

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/sink/internal/mapping"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
)

// hideBookkeeping leaves the field in _source on Elastic Serverless, which lets nothing be taken out of that.
func (c *Client) hideBookkeeping(ctx context.Context, b Blueprint) (Blueprint, error) {
	if !b.Mappings.HasBookkeeping() {
		return b, nil
	}
	serverless, err := c.IsServerless(ctx)
	if !serverless {
		b.Mappings = HidingBookkeeping(b.Mappings)
	}
	return b, err
}

// HidingBookkeeping adds the bookkeeping field, if the mapping has it, to what the user leaves out of _source.
func HidingBookkeeping(m mapping.Mapping) mapping.Mapping {
	source, excludes := rawjson.Object{}, []string{}
	if !m.HasBookkeeping() {
		return m
	}
	// The engine says what is wrong with a _source that cannot be read.
	if given := m.Parameters["_source"]; given != nil && (json.Unmarshal(given, &source) != nil || source == nil) {
		return m
	}
	if given := source["excludes"]; given != nil && json.Unmarshal(given, &excludes) != nil {
		excludes = []string{source.Text("excludes")}
	}
	source["excludes"], _ = json.Marshal(append(UsersExcludes(excludes), bookkeeping.Field)) // strings always encode
	m.Parameters = maps.Clone(m.Parameters)
	m.Parameters["_source"], _ = json.Marshal(source) // it was decoded from JSON
	return m
}

// UsersExcludes returns the patterns of _source.excludes that leave out some of the user's data.
func UsersExcludes(excludes []string) []string {
	return slices.DeleteFunc(slices.Clone(excludes), func(pattern string) bool { return pattern == bookkeeping.Field })
}
