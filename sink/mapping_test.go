package sink

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/mapping"
)

func TestUserMappingIsLaidOverTheDerived(t *testing.T) {
	const keyword = `{"ignore_above":8191,"type":"keyword"}`
	inner := field("f", model.FieldObject, field("a", model.FieldInteger), field("b", model.FieldText))
	for _, c := range []struct {
		name       string
		field      model.Field
		user, want string
	}{
		{"same type merges", field("f", model.FieldString), `"f":{"type":"text","analyzer":"simple"}`,
			`{"analyzer":"simple","fields":{"keyword":` + keyword + `},"type":"text"}`},
		{"no type merges", field("f", model.FieldInteger), `"f":{"index":false}`, `{"index":false,"type":"long"}`},
		{"another type replaces", field("f", model.FieldString), `"f":{"type":"keyword"}`, `{"type":"keyword"}`},
		{"nested keeps its fields", inner, `"f":{"type":"nested","properties":{"a":{"type":"short"}}}`,
			`{"properties":{"a":{"type":"short"},"b":{"type":"text"}},"type":"nested"}`},
		{"dotted name", inner, `"f.a":{"type":"short"}`, `{"properties":{"a":{"type":"short"},"b":{"type":"text"}}}`},
		{"disabled object", inner, `"f":{"enabled":false}`, `{"enabled":false}`},
		{"opened JSON", field("f", model.FieldOpaque), `"f":{"properties":{"a":{"type":"long"}}}`, `{"properties":{"a":{"type":"long"}}}`},
		{"computed type", model.Field{Name: "f", Kind: model.FieldInteger, Type: "boolean"}, "", `{"type":"boolean"}`},
		{"computed keyword", model.Field{Name: "f", Kind: model.FieldString, Type: "keyword"}, "", keyword},
	} {
		t.Run(c.name, func(t *testing.T) {
			encoded, err := fake(t, always(500, "")).Cluster.Mapping(t.Context(), definition("", `{"properties":{`+c.user+`}}`), []model.Field{c.field})
			must(t, err)
			var got struct{ Properties json.RawMessage }
			must(t, json.Unmarshal(encoded, &got))
			equal(t, string(got.Properties), `{"f":`+c.want+`}`)
		})
	}
}

func TestDerivedMappingTakesEveryValue(t *testing.T) {
	r := newRig(t)
	values := map[model.FieldKind][]string{
		model.FieldInteger:  {"-9223372036854775808", "9223372036854775807"},
		model.FieldUnsigned: {"0", "18446744073709551615", "18446744073709551614"},
		model.FieldNumber:   {"9", "5e-324", "-1.7976931348623157e308", strings.Repeat("9", 35) + "." + strings.Repeat("9", 30)},
		model.FieldBoolean:  {"true"},
		model.FieldKeyword:  {`["a","b"]`, `"` + strings.Repeat("字", 8191) + `"`, `"` + strings.Repeat("字", 12000) + `"`},
		model.FieldString:   {`"2024-01-01"`, `""`, `"` + strings.Repeat("字", 12000) + `"`},
		model.FieldText:     {`"` + strings.Repeat("x", 40000) + `"`},
		model.FieldDate:     {`"0001-01-01"`, `"0001-01-01T00:00:00Z"`, `"9999-12-31T23:59:59.999999Z"`},
		model.FieldBinary:   {`""`, `"APv/AA=="`},
		model.FieldPoint:    {`{"lat":-90,"lon":180}`, `{"lat":5000,"lon":1e9}`},
		model.FieldOpaque:   {`{"a":1}`, `{"a":{"":1,".":2}}`, `[1,{"a":2},[3]]`, `"text"`, "18446744073709551615", "true", "[]"},
		model.FieldObject:   {`{}`, `[]`},
	}
	var fields []model.Field
	var events []model.Event
	for kind, samples := range values {
		name := string(rune('a' + kind))
		fields = append(fields, field(name, kind))
		for i, sample := range append(samples, "null") {
			events = append(events, put(r.generation(1, "", "").Index(), name+string(rune('0'+i)), 8, `{"`+name+`":`+sample+`}`))
		}
	}
	index := r.index("", "", fields...)
	r.store(events...)

	ids, err := r.listAll(index, model.Filter{KeySearch: &model.KeySearch{Field: []string{"b"}, Values: []string{"18446744073709551615"}}}, 10)
	must(t, err)
	equal(t, ids, []string{"b1"})

	// The preview names the type that this engine got for unsigned numbers.
	encoded, err := r.Cluster.Mapping(r.ctx, definition("", ""), fields)
	must(t, err)
	var previewed mapping.Mapping
	must(t, json.Unmarshal(encoded, &previewed))
	actual, err := r.engine.ActualMapping(r.ctx, index)
	must(t, err)
	equal(t, previewed.Properties["b"], actual.Properties["b"])
}

func TestAddFieldsLeavesKnownOnesAlone(t *testing.T) {
	r := newRig(t)
	g := r.generation(1, "", `{"properties":{"tags":{"type":"nested","include_in_parent":true},"off":{"enabled":false}}}`)
	id := field("id", model.FieldInteger)
	must(t, r.Cluster.Create(r.ctx, g, []model.Field{
		id, field("a.b", model.FieldInteger), field("tags", model.FieldObject, id), field("off", model.FieldObject, id),
	}))
	name := field("name", model.FieldKeyword)
	later := []model.Field{
		field("id", model.FieldText), field("a.b", model.FieldText), field("big", model.FieldUnsigned),
		field("tags", model.FieldObject, id, name), field("off", model.FieldObject, id, name),
	}
	for range 2 {
		must(t, r.Cluster.AddFields(r.ctx, g, later))
	}
	actual, err := r.engine.ActualMapping(r.ctx, g.Index())
	must(t, err)
	for path, want := range map[string]string{"id": "long", "a.b": "long", "tags": "nested", "tags.name": "keyword", "off.name": ""} {
		got, _ := actual.Child(path)
		equal(t, path+" "+got.Kind(), path+" "+want)
	}
	_, added := actual.Child("big")
	equal(t, added, true)
	equal(t, r.describe()[0].Definition != nil, true)
}
