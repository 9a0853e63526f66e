//go:build browser

package commands

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestPageSaysWhyADocumentIsNotThere(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Kafka: true, Limit: 5 * time.Minute})
	r.Exec("CREATE TABLE products (id INT PRIMARY KEY, title VARCHAR(20), deleted_at DATETIME, `order` INT, `group` INT DEFAULT 1);" + `
		CREATE TABLE variants (id INT PRIMARY KEY, product_id INT, sku VARCHAR(20), KEY (product_id));
		INSERT INTO products VALUES (1, 'Kettle', NULL, 1, 1), (2, 'Pan', '2026-01-01', 1, 1), (3, 'Cup', NULL, 1, 1), (5, 'Mug', '2026-01-01', 0, 1);
		INSERT INTO variants VALUES (1, 1, 'K-RED'), (2, 2, 'P-RED')`)
	const quoted = "`p`.`order` >= `group`"
	board := throughSwitchboard(r, rig.AnyPort+`stall_after: 2s
indexes:
  products:
    select: |
      SELECT p.id, p.title, JSON_ARRAYAGG(v.sku) AS skus FROM products p JOIN variants v ON v.product_id = p.id
      WHERE p.deleted_at IS NULL AND `+quoted+` GROUP BY p.id`)
	b := browse(r, r.Start("run").Site())
	b.sees("verdict", "^In sync$")

	b.enter("id", "2")
	b.sees("document", `^This row is filtered out\s+MySQL has the row[^\n]*\s+It fails this condition of select:\s+p.deleted_at IS NULL\s+Next: .*tidemark rebuild`)
	b.enter("id", "3")
	b.sees("document", `finds no row for it:\s+JOIN variants v ON v.product_id = p.id\s+Next: .*add the row that is missing`)
	b.enter("id", "4")
	b.sees("document", `^Neither side has this document\s+No row of \S+products has this ID.\s+Next: check the ID`)
	b.enter("id", " 5 ")
	b.sees("document", `(?s)deleted_at IS NULL.*\n`+quoted+`\n.*JOIN variants.*ID "5"`)
	b.photograph("left-out")
	b.fitsAPhone("left-out-phone")

	board.LeadTo("")
	b.sees("verdict", "^MySQL is unreachable$")
	b.enter("id", "1")
	b.sees("document", `(?s)^MySQL cannot be read, so this is the index's side alone.*Next: \S.*title\s+\(unknown\)\s+"Kettle"`)
	b.photograph("look-up-without-mysql")
	board.LeadTo(r.MySQLProxy.Addr())
	b.sees("verdict", "^In sync$")

	r.EngineSays("true", "POST", "/"+r.Alias("products")+"/_close", "")
	r.Exec("UPDATE products SET title = 'Urn' WHERE id = 1")
	b.sees("verdict", "^An index takes no writes$")
	b.enter("id", "1")
	b.sees("document", `(?s)^The index cannot be read, so this is MySQL's side alone.*Next: POST /\S+/_open.*title\s+"Urn"\s+\(unknown\)`)
	b.photograph("look-up-closed")
}
