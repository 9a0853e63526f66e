//go:build browser

package commands

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestPageGivesEachFailureItsReasonUntilATokenIsDemanded(t *testing.T) {
	rig.InModes(t, []string{"kafka", "plain"}, func(r *rig.Rig) {
		const index = "indexes: {items: {table: items, mappings: {properties: {name: {type: long}}}}}\n"
		r.CreateItems(40)
		r.Exec("UPDATE items SET name = IF(id <= 30, CONCAT('bad-', id), id)")
		r.Configure(rig.AnyPort + index)
		d := r.Start("run")
		b := browse(r, d.Site())
		b.sees("failures", `(?s)\t1\tlive\t.*'bad-1'.*\t25\tlive\t.*Show all 30$`)
		r.Answers(3, "failed documents remain: 30", "rebuild", r.Alias("items"))
		b.do(chromedp.Click("#failures button", chromedp.ByQuery))
		for id := 1; id <= 30; id++ {
			b.sees("failures", fmt.Sprintf(`\t%d\tprevious, live\t[^\n]*'bad-%[1]d'`, id))
		}
		b.holds(`document.querySelectorAll("#failures tr[data-key]").length === 30`)
		b.sees("flow", "Failed documents: 30$")
		b.photograph("each-failure")
		b.fitsAPhone("each-failure-phone")

		b.enter("id", "31")
		b.sees("document", "The index equals MySQL")
		address := strings.TrimSuffix(strings.TrimPrefix(d.Site(), "http://"), "/")
		d.MustStop()
		r.Configuref("http: {listen: %q, token: sesame}\n%s", address, index)
		r.Start("run")
		b.sees("verdict", "^Enter the token")
		b.holds(fmt.Sprintf(`!/bad-|%s|equals/.test(document.documentElement.textContent)`, r.ID))
		b.photograph("token-demanded")
		b.enter("token", "sesame")
		b.sees("failures", "'bad-30'")
	})
}
