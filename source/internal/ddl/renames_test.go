package ddl

import (
	"fmt"
	"testing"
)

func TestRenamedColumns(t *testing.T) {
	for sql, want := range map[string]string{
		"ALTER TABLE items RENAME COLUMN a TO b":                                            "shop.items [{a b}]",
		"alter table `x`.`y z` change `a``` b POINT, change column c C int, CHANGE d e INT": "x.y z [{a` b} {d e}]",
		"ALTER ONLINE TABLE IF EXISTS t NOWAIT CHANGE IF EXISTS a b UUID":                   "shop.t [{a b}]",
		`ALTER TABLE "t" RENAME COLUMN IF EXISTS "a" TO "b"`:                                "shop.t [{a b}]",
		"ALTER TABLE t RENAME INDEX a TO b, RENAME TO u, ADD `change` INT":                  "shop.t []",
		"ALTER TABLE t COMMENT 'CHANGE a b' /* , CHANGE c d INT */, MODIFY a INT":           "shop.t []",
		"ALTER TABLE shop.change DROP a":                                                    "shop.change []",
		"RENAME TABLE a TO b":                                                               " []",
	} {
		table, columns := logged(sql, "shop", false).RenamedColumns()
		if got := fmt.Sprintf("%s %v", table, columns); got != want {
			t.Errorf("%s gives %s, want %s", sql, got, want)
		}
	}
}
