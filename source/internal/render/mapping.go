package render

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/source/internal/dateformat"
)

// Mapping is the part of the user's mapping that changes how values are written.
type Mapping struct {
	Type       string             `json:"type"`
	Format     string             `json:"format"`
	Fields     map[string]Mapping `json:"fields"`
	Properties map[string]Mapping `json:"properties"`
	// The engine takes a boolean or a string for Dynamic and Enabled.
	Dynamic          json.RawMessage `json:"dynamic"`
	Enabled          json.RawMessage `json:"enabled"`
	DynamicTemplates json.RawMessage `json:"dynamic_templates"`
}

// MapsNewFields reports whether Dynamic has the engine map a field by its first value.
func (m Mapping) MapsNewFields() bool {
	dynamic := strings.Trim(string(m.Dynamic), `"`)
	return dynamic == "true" || dynamic == "runtime"
}

// Disabled reports whether the engine only stores the field.
func (m Mapping) Disabled() bool { return strings.Trim(string(m.Enabled), `"`) == "false" }

// Child returns a field's mapping, with what "name.inner" says of the fields inside it.
func (m Mapping) Child(name string) Mapping {
	child := m.Properties[name]
	child.Properties = map[string]Mapping{}
	maps.Copy(child.Properties, m.Properties[name].Properties)
	for path, field := range m.Properties {
		if inner, ok := strings.CutPrefix(path, name+"."); ok {
			child.Properties[inner] = field
		}
	}
	return child
}

// ParseMapping reads the mappings of a definition.
func ParseMapping(text json.RawMessage) (m Mapping, err error) {
	if len(text) > 0 {
		err = json.Unmarshal(text, &m)
	}
	return m, err
}

// dates returns the field and its multi-fields that are mapped as dates.
// derived is the field's type if the mapping names none.
func (m Mapping) dates(derived string) (dates []dateformat.Mapping) {
	if kind := cmp.Or(m.Type, derived); kind == "date" || kind == "date_nanos" {
		dates = append(dates, dateformat.Mapping{Format: cmp.Or(m.Format, dateformat.Default), Nanos: kind == "date_nanos"})
	}
	for _, name := range slices.Sorted(maps.Keys(m.Fields)) {
		dates = append(dates, m.Fields[name].dates("")...)
	}
	return dates
}
