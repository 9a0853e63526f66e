package compare

import (
	"slices"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func TestInspectionShowsEveryRouting(t *testing.T) {
	body := []byte("{}")
	for _, c := range []struct {
		stored  model.Stored
		index   string
		verdict string
	}{
		{model.Stored{Body: body, Routing: "a"}, `"a"`, "equal"},
		{model.Stored{Body: body}, "", "stale"},
		{model.Stored{Body: body, Routing: "a", Strays: []string{"b"}}, `["a","b"]`, "stale"},
	} {
		got := rules{}.inspect(model.Document{Body: body, Routing: "a"}, c.stored)
		want := []model.InspectedField{{Path: "_routing", MySQL: `"a"`, Index: c.index, Differs: c.verdict == "stale"}}
		if got.Verdict != c.verdict || !slices.Equal(got.Fields, want) {
			t.Errorf("got %+v, want %s with %+v", got, c.verdict, want)
		}
	}
}
