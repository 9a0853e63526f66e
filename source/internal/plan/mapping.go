package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/source/internal/dateformat"
)

// mapping is the part of the user's mapping that changes how values are written.
type mapping struct {
	Type       string             `json:"type"`
	Format     string             `json:"format"`
	Fields     map[string]mapping `json:"fields"`
	Properties map[string]mapping `json:"properties"`
}

// child returns a field's mapping, with what "name.inner" says of the fields inside it.
func (m mapping) child(name string) mapping {
	child := m.Properties[name]
	child.Properties = map[string]mapping{}
	maps.Copy(child.Properties, m.Properties[name].Properties)
	for path, field := range m.Properties {
		if inner, ok := strings.CutPrefix(path, name+"."); ok {
			child.Properties[inner] = field
		}
	}
	return child
}

func parseMapping(text json.RawMessage) (m mapping, err error) {
	if len(text) > 0 {
		err = json.Unmarshal(text, &m)
	}
	return m, err
}

// dates returns the field and its multi-fields that are mapped as dates.
// derived is the field's type if the mapping names none.
func (m mapping) dates(derived string) (dates []dateformat.Mapping) {
	if kind := cmp.Or(m.Type, derived); kind == "date" || kind == "date_nanos" {
		dates = append(dates, dateformat.Mapping{Format: cmp.Or(m.Format, dateformat.Default), Nanos: kind == "date_nanos"})
	}
	for _, name := range slices.Sorted(maps.Keys(m.Fields)) {
		dates = append(dates, m.Fields[name].dates("")...)
	}
	return dates
}
