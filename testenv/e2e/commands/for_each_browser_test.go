//go:build browser

package commands

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestPageFoldsTheIndexesOfAPattern(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(7)
	r.Configure(rig.AnyPort + `indexes:
  items: {table: items}
  shop_{n}:
    for_each: {select: SELECT id AS n FROM items}
    table: items
    where: id = {n}
    columns: [id]
    computed: {size: "IF(id = 3, 'large', '1')"}
    settings: {number_of_replicas: 0}
    mappings: {properties: {size: {type: long}}}`)
	b := browse(r, r.Start("run").Site())
	b.sees("indexes", `_shop_\{n\}\s+7 indexes\s+7 live.*Show all\s+\S+_shop_3\s[^\n]*\s*$`)
	b.sees("tables", `_shop_\{n\}\s[^\n]*\s*$`)
	b.photograph("pattern")
	b.fitsAPhone("pattern-phone")
	b.do(chromedp.Click("#indexes button", chromedp.ByQuery))
	b.sees("indexes", `(?s)Show fewer.*_shop_1\s.*_shop_7\s`)
}
