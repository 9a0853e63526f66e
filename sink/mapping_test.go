package sink

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/pipeline"
)

func TestUserMappingIsLaidOverTheDerived(t *testing.T) {
	const keyword = `{"ignore_above":8191,"type":"keyword"}`
	inner := field("f", pipeline.FieldObject, field("a", pipeline.FieldInteger), field("b", pipeline.FieldText))
	for _, c := range []struct {
		name       string
		field      pipeline.Field
		user, want string
	}{
		{"same type merges", field("f", pipeline.FieldString), `"f":{"type":"text","analyzer":"simple"}`,
			`{"analyzer":"simple","fields":{"keyword":` + keyword + `},"type":"text"}`},
		{"no type merges", field("f", pipeline.FieldInteger), `"f":{"index":false}`, `{"index":false,"type":"long"}`},
		{"another type replaces", field("f", pipeline.FieldString), `"f":{"type":"keyword"}`, `{"type":"keyword"}`},
		{"nested keeps its fields", inner, `"f":{"type":"nested","properties":{"a":{"type":"short"}}}`,
			`{"properties":{"a":{"type":"short"},"b":{"type":"text"}},"type":"nested"}`},
		{"dotted name", inner, `"f.a":{"type":"short"}`, `{"properties":{"a":{"type":"short"},"b":{"type":"text"}}}`},
		{"disabled object", inner, `"f":{"enabled":false}`, `{"enabled":false}`},
		{"opened JSON", field("f", pipeline.FieldOpaque), `"f":{"properties":{"a":{"type":"long"}}}`, `{"properties":{"a":{"type":"long"}}}`},
		{"computed type", pipeline.Field{Name: "f", Kind: pipeline.FieldInteger, Type: "boolean"}, "", `{"type":"boolean"}`},
		{"computed keyword", pipeline.Field{Name: "f", Kind: pipeline.FieldString, Type: "keyword"}, "", keyword},
	} {
		t.Run(c.name, func(t *testing.T) {
			encoded, err := fake(t, always(500, "")).Mapping(t.Context(), definition("", `{"properties":{`+c.user+`}}`), []pipeline.Field{c.field})
			must(t, err)
			var got struct{ Properties json.RawMessage }
			must(t, json.Unmarshal(encoded, &got))
			equal(t, string(got.Properties), `{"f":`+c.want+`}`)
		})
	}
}

func TestDerivedMappingTakesEveryValue(t *testing.T) {
	r := newRig(t)
	values := map[pipeline.FieldKind][]string{
		pipeline.FieldInteger:  {"-9223372036854775808", "9223372036854775807"},
		pipeline.FieldUnsigned: {"0", "18446744073709551615", "18446744073709551614"},
		pipeline.FieldNumber:   {"9", "5e-324", "-1.7976931348623157e308", strings.Repeat("9", 35) + "." + strings.Repeat("9", 30)},
		pipeline.FieldBoolean:  {"true"},
		pipeline.FieldKeyword:  {`["a","b"]`, `"` + strings.Repeat("字", 8191) + `"`, `"` + strings.Repeat("字", 12000) + `"`},
		pipeline.FieldString:   {`"2024-01-01"`, `""`, `"` + strings.Repeat("字", 12000) + `"`},
		pipeline.FieldText:     {`"` + strings.Repeat("x", 40000) + `"`},
		pipeline.FieldDate:     {`"0001-01-01"`, `"0001-01-01T00:00:00Z"`, `"9999-12-31T23:59:59.999999Z"`},
		pipeline.FieldBinary:   {`""`, `"APv/AA=="`},
		pipeline.FieldPoint:    {`{"lat":-90,"lon":180}`, `{"lat":5000,"lon":1e9}`},
		pipeline.FieldOpaque:   {`{"a":1}`, `{"a":{"":1,".":2}}`, `[1,{"a":2},[3]]`, `"text"`, "18446744073709551615", "true", "[]"},
		pipeline.FieldObject:   {`{}`, `[]`},
	}
	var fields []pipeline.Field
	var events []pipeline.Event
	for kind, samples := range values {
		name := string(rune('a' + kind))
		fields = append(fields, field(name, kind))
		for i, sample := range append(samples, "null") {
			events = append(events, put(r.generation(1, "", "").Index(), name+string(rune('0'+i)), 8, `{"`+name+`":`+sample+`}`))
		}
	}
	index := r.index("", "", fields...)
	r.store(events...)

	ids, err := r.listAll(index, pipeline.Filter{Holders: &pipeline.Holders{Field: []string{"b"}, Values: []string{"18446744073709551615"}}}, 10)
	must(t, err)
	equal(t, ids, []string{"b1"})

	// The preview names the type that this engine got for unsigned numbers.
	encoded, err := r.Mapping(r.ctx, definition("", ""), fields)
	must(t, err)
	var previewed mapping
	must(t, json.Unmarshal(encoded, &previewed))
	actual, err := r.actualMapping(r.ctx, index)
	must(t, err)
	equal(t, previewed.properties["b"], actual.properties["b"])
}

func TestAddFieldsLeavesKnownOnesAlone(t *testing.T) {
	r := newRig(t)
	g := r.generation(1, "", `{"properties":{"tags":{"type":"nested","include_in_parent":true},"off":{"enabled":false}}}`)
	id := field("id", pipeline.FieldInteger)
	must(t, r.Create(r.ctx, g, []pipeline.Field{
		id, field("a.b", pipeline.FieldInteger), field("tags", pipeline.FieldObject, id), field("off", pipeline.FieldObject, id),
	}))
	name := field("name", pipeline.FieldKeyword)
	later := []pipeline.Field{
		field("id", pipeline.FieldText), field("a.b", pipeline.FieldText), field("big", pipeline.FieldUnsigned),
		field("tags", pipeline.FieldObject, id, name), field("off", pipeline.FieldObject, id, name),
	}
	for range 2 {
		must(t, r.AddFields(r.ctx, g, later))
	}
	actual, err := r.actualMapping(r.ctx, g.Index())
	must(t, err)
	for path, want := range map[string]string{"id": "long", "a.b": "long", "tags": "nested", "tags.name": "keyword", "off.name": ""} {
		got, _ := actual.child(path)
		equal(t, path+" "+got.kind(), path+" "+want)
	}
	_, added := actual.child("big")
	equal(t, added, true)
	equal(t, r.describe()[0].Definition != nil, true)
}
