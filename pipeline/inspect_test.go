package pipeline

import (
	"slices"
	"testing"
)

func TestInspectPairsTheLeaves(t *testing.T) {
	got := inspect(
		Document{Body: []byte(`{"price":1.50,"tags":[{"n":"a"},{"n":"b"}],"brand":null,"none":[]}`)},
		Stored{Body: []byte(`{"none":[],"price":1.5,"tags":[{"n":"a"}],"brand":{"id":1},"extra":true}`)})
	want := []InspectedField{
		{"brand", "null", `{"id":1}`, true},
		{"extra", "", "true", true},
		{"none", "[]", "[]", false},
		{"price", "1.50", "1.5", false},
		{"tags[0].n", `"a"`, `"a"`, false},
		{"tags[1].n", `"b"`, "", true},
	}
	if got.Verdict != "stale" || !slices.Equal(got.Fields, want) {
		t.Errorf("got %+v", got)
	}
	if nothing := inspect(Document{}, Stored{}); nothing.Verdict != "absent" || len(nothing.Fields) > 0 {
		t.Errorf("got %+v", nothing)
	}
}
