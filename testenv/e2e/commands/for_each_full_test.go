//go:build full

package commands

import (
	"net/url"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// It takes as long as a running process waits between two runs of the select.
func TestARunningProcessNoticesOtherEntries(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(3)
	const shops = rig.AnyPort + `indexes:
  shop_{n}:
    for_each: {select: SELECT id AS n FROM items WHERE id <> %d}
    table: items
    where: id = {n}`
	r.Configuref(shops, 3)
	leader := r.Start("run")
	r.Wait()
	leader.UntilAnswers("/v1/wait?index="+url.QueryEscape(r.Alias("shop_{n}")), 200, ``)
	r.UntilCauses()

	r.Exec("DELETE FROM items WHERE id = 2")
	leader.UntilAnswers("/v1/status", 200, `entries_changed[^]]*gone: \w+_shop_2`)

	// Another text of the select is another file, which only apply takes up.
	r.Configuref(shops, 4)
	r.Answers(0, `_shop_3`, "status")
	r.Answers(3, `_shop_3: create`, "plan")
}
