package digits

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/render"
)

func TestOnlyNumbersThatADoubleCannotHoldAreQuoted(t *testing.T) {
	index := func() Index { return Index{Fields: []model.Field{{Name: "a", Kind: model.FieldOpaque}}} }
	const kept = `{"a":[12.500000000000000000,0.30000000000000004,123456789012345678901234,1.2345678901234567e+300,-0.0e5,true],"b\"}":"0.1234567890123456789"}`
	for body, want := range map[string]string{
		kept: kept,
		`{"a":[-0.1234567890123456789,1,{"b":99999999999999.999999}]}`: `{"a":["-0.1234567890123456789",1,{"b":"99999999999999.999999"}]}`,
		`{"a":[1.234567890123456789E5,1e999999999,1e-400]}`:            `{"a":["1.234567890123456789E5","1e999999999","1e-400"]}`,
	} {
		if got, err := Keep([]byte(body), index); err != nil || string(got) != want {
			t.Errorf("%s became %s (%v)", body, got, err)
		}
	}
}

func TestQuotesNeverChangeAFieldsType(t *testing.T) {
	pattern := func(name, prefix string, kind model.FieldKind) model.Field {
		return model.Field{Name: name + ".*", Kind: model.FieldPattern, Prefix: prefix, Fields: []model.Field{{Kind: kind}}}
	}
	fields := []model.Field{
		{Name: "price", Kind: model.FieldNumber}, {Name: "json", Kind: model.FieldOpaque}, {Name: "vector", Kind: model.FieldVector},
		{Name: "keyed", Kind: model.FieldKeyed, Fields: []model.Field{{Kind: model.FieldNumber}}},
		pattern("sizes", "", model.FieldNumber), pattern("texts", "t_", model.FieldString), pattern("blobs", "t_json_", model.FieldOpaque),
	}
	const long, quoted, bare, typeIt = "0.1234567890123456789", "quoted", "bare", "give the field a type"
	for _, c := range []struct{ body, mapping, want string }{
		{`{"price":#}`, ``, quoted},
		{`{"json":{"a":{"b":1}},"size":[#]}`, ``, quoted},
		{`{"t_size":#}`, ``, "give texts a prefix"},
		{`{"t_size":#}`, `{"properties":{"t_size":{"type":"double"}}}`, quoted},
		{`{"t_json_a":#,"t_json_b":{"c":#}}`, ``, quoted},
		{`{"size":#}`, `{"dynamic_templates":[{"a":{"match_mapping_type":"string"}}]}`, typeIt},
		{`{"vector":[#]}`, ``, bare},
		{`{"json":{"coordinates":[#]}}`, `{"properties":{"json":{"type":"geo_shape"}}}`, bare},
		{`{"json":{"a":#}}`, `{"properties":{"json":{"type":"object"}}}`, typeIt},
		{`{"json":{"a":{"b":#}}}`, `{"properties":{"json":{"type":"object","dynamic":"false"}}}`, quoted},
		{`{"json":{"a":#}}`, `{"properties":{"json":{"type":"object","enabled":false}}}`, quoted},
		{`{"json":{"a":#}}`, `{"properties":{"json.a":{"type":"double"}}}`, quoted},
		{`{"keyed":{"a":#}}`, `{"properties":{"keyed.b":{"type":"double"}}}`, quoted},
		{`{"keyed":{"a":#}}`, `{"properties":{"keyed":{"dynamic":true}}}`, typeIt},
	} {
		mapping, err := render.ParseMapping([]byte(c.mapping))
		if err != nil {
			t.Fatal(err)
		}
		body, err := Keep([]byte(strings.ReplaceAll(c.body, "#", long)), func() Index { return Index{fields, mapping} })
		var got string
		switch {
		case err != nil:
			got = err.Error()
		case string(body) == strings.ReplaceAll(c.body, "#", long):
			got = bare
		case string(body) == strings.ReplaceAll(c.body, "#", `"`+long+`"`):
			got = quoted
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s under %s: got %q, want %q", c.body, c.mapping, got, c.want)
		}
	}
}
