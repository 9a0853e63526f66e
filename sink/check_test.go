package sink

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

// troubles lists the findings that did not pass. Each must name its fix.
func troubles(t *testing.T, findings []model.Finding) string {
	t.Helper()
	var list []string
	for _, f := range findings {
		if f.Severity == model.Passed {
			continue
		}
		t.Log(f)
		if f.Seen == "" || f.Fix == "" {
			t.Errorf("an incomplete finding: %+v", f)
		}
		list = append(list, string(f.Severity)+" "+f.Subject)
	}
	return strings.Join(list, "; ")
}

func checkAlias(t *testing.T, c *Client, alias string) []model.Finding {
	return c.Checker.Check(t.Context(), map[string]model.Definition{alias: definition("", "")},
		map[string][]model.Field{alias: {field("id", model.FieldUnsigned)}})
}

func TestCheckFindsStrangersAndChangesNothing(t *testing.T) {
	r := newRig(t)
	equal(t, troubles(t, checkAlias(t, r.Client, r.alias)), "")
	equal(t, r.http("GET", "/*"+r.pipeline.Name+"*", ""), "{}")
	equal(t, troubles(t, checkAlias(t, r.Client, "Two,*")), "error indexes.Two,*")

	for _, stranger := range []struct{ suffix, body, severity string }{
		{"", "", "error"},
		{"_old", `{"aliases":{"` + r.alias + `":{}}}`, "error"},
		{"-000001", "", "warning"}, // its number is skipped
	} {
		r.http("PUT", "/"+r.alias+stranger.suffix, stranger.body)
		equal(t, troubles(t, checkAlias(t, r.Client, r.alias)), stranger.severity+" indexes."+r.alias)
		r.http("DELETE", "/"+r.alias+stranger.suffix, "")
	}

	// Neither an index that a late write brought back nor an adoption may stop a run.
	must(t, r.Store.State().Save(r.ctx, model.State{Generations: []model.Generation{r.generation(1, "", "")}}, model.Stamp{}))
	r.http("PUT", "/"+r.alias+"-000001", "") // as a write would create it, but with time for a busy master
	equal(t, troubles(t, checkAlias(t, r.Client, r.alias)), "")
	r.http("PUT", "/"+r.alias, "")
	equal(t, troubles(t, checkAlias(t, r.Client, r.alias)), "warning indexes."+r.alias)
}
