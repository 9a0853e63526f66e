package changes

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func TestBetween(t *testing.T) {
	type change = model.KeyChange
	for _, c := range []struct {
		from, to string
		want     []change
	}{
		{`{"settings": {"index": {"number_of_shards": 2}}}`, `{"settings": {"number_of_shards": 2}}`, nil},
		{`{}`, `{"settings": {"index.search": {"slowlog.level": "info"}}}`, []change{{Key: "settings.search.slowlog.level", To: `"info"`, InPlace: true}}},
		{`{"settings": {"default_pipeline": "a"}}`, `{}`, []change{{Key: "settings.default_pipeline", From: `"a"`}}},
		{`{"aliases": {"a": {}}}`, `{"aliases": {"a": {"routing": "1"}}}`, []change{{Key: "aliases.a", From: `{}`, To: `{"routing":"1"}`, InPlace: true}}},
		{`{}`, `{"unverified": ["x"]}`, []change{{Key: "unverified", To: `["x"]`, InPlace: true}}},
		{`{"where": "a < 1"}`, `{"where": "a > 1"}`, []change{{Key: "where", From: `"a < 1"`, To: `"a > 1"`}}},
		{`{"mappings": {"a.b": 1}}`, `{"mappings": {"a": {"b": 1}}}`, []change{{Key: "mappings.a.b", To: "1"}, {Key: "mappings.a.b", From: "1"}}},
	} {
		var from, to model.Definition
		if json.Unmarshal([]byte(c.from), &from) != nil || json.Unmarshal([]byte(c.to), &to) != nil {
			t.Fatalf("%s or %s is not a definition", c.from, c.to)
		}
		if got := Between(from, to); !slices.Equal(got, c.want) {
			t.Errorf("from %s to %s: got %+v, want %+v", c.from, c.to, got, c.want)
		}
	}
}
