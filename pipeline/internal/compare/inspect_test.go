package compare

import (
	"slices"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func TestInspectPairsTheLeaves(t *testing.T) {
	got := (rules{}).inspect(
		model.Document{Body: []byte(`{"price":1.50,"tags":[{"n":"a"},{"n":"b"}],"brand":null,"none":[]}`)},
		model.Stored{Body: []byte(`{"none":[],"price":1.5,"tags":[{"n":"a"}],"brand":{"id":1},"extra":true}`)})
	want := []model.InspectedField{
		{Path: "brand", MySQL: "null", Index: `{"id":1}`, Differs: true},
		{Path: "extra", MySQL: "", Index: "true", Differs: true},
		{Path: "none", MySQL: "[]", Index: "[]", Differs: false},
		{Path: "price", MySQL: "1.50", Index: "1.5", Differs: false},
		{Path: "tags[0].n", MySQL: `"a"`, Index: `"a"`, Differs: false},
		{Path: "tags[1].n", MySQL: `"b"`, Index: "", Differs: true},
	}
	if got.Verdict != "stale" || !slices.Equal(got.Fields, want) {
		t.Errorf("got %+v", got)
	}
	if nothing := (rules{}).inspect(model.Document{}, model.Stored{}); nothing.Verdict != "absent" || len(nothing.Fields) > 0 {
		t.Errorf("got %+v", nothing)
	}
}
