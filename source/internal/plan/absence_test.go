package plan

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/variables"
)

// Product 1 has everything. 2 is deleted, 3 has no variant, 4 no brand, and 5 is deleted and has no variant.
// 6 has a red variant and a large one, but none that is both.
const absenceSchema = `
	CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(9));
	CREATE TABLE products (id INT PRIMARY KEY, brand_id INT, deleted_at DATETIME, ` + "`order`" + ` INT DEFAULT 1, at TIMESTAMP NULL DEFAULT '2026-06-24 20:00:00');
	CREATE TABLE variants (id INT PRIMARY KEY, product_id INT, colour VARCHAR(9), size CHAR(1), KEY (product_id));
	CREATE TABLE links (product_id INT, brand_id INT);
	CREATE TABLE offers (store INT, sku VARCHAR(9), shown BOOL, PRIMARY KEY (store, sku));
	INSERT INTO brands VALUES (1, 'Acme');
	INSERT INTO products (id, brand_id, deleted_at) VALUES (1, 1, NULL), (2, 1, '2026-01-01'), (3, 1, NULL), (4, 9, NULL), (5, 1, '2026-01-01'), (6, 1, NULL);
	INSERT INTO variants VALUES (1, 1, 'red', 'L'), (2, 2, 'red', 'L'), (3, 4, 'red', 'L'), (4, 6, 'red', 'S'), (5, 6, 'blue', 'L');
	INSERT INTO links VALUES (1, 1), (2, 9);
	INSERT INTO offers VALUES (1, 'a', FALSE), (2, 'a', TRUE);
	CREATE VIEW listed AS SELECT p.id, b.name FROM products p JOIN brands b ON b.id = p.brand_id JOIN variants v ON v.product_id = p.id
		WHERE p.deleted_at IS NULL AND v.size = 'L'`

func exclusionsOf(t *testing.T, p *Plan, id string) string {
	t.Helper()
	documents, err := p.Read(t.Context(), []string{id})
	must(t, err)
	exclusions, err := p.Exclusions(t.Context(), id)
	must(t, err)
	if absent := documents[0].Body == nil && documents[0].Failure == ""; absent != (exclusions != nil) {
		t.Errorf("id %s has the document %+v and the exclusions %v", id, documents[0], exclusions)
	}
	return strings.Join(lists.Map(exclusions, func(e model.Exclusion) string {
		return strings.TrimSuffix(e.Key+" "+string(e.Kind)+": "+e.SQL+" after "+e.After, " after ")
	}), "; ")
}

func TestExclusionsNameWhatLeavesARowOut(t *testing.T) {
	setting := inZone(t, newSetting(t, absenceSchema), "Asia/Shanghai")
	const (
		deleted   = "select condition: p.deleted_at IS NULL"
		noVariant = "select join: JOIN variants v ON v.product_id = p.id"
		variants  = "table: variants, join: {product_id: id}, many: true, required: true"
	)
	for keys, wanted := range map[string]map[string]string{
		selecting(`SELECT p.id, b.name, JSON_ARRAYAGG(v.colour) AS colours
			FROM products p JOIN brands b ON b.id = p.brand_id JOIN variants v ON v.product_id = p.id
			WHERE p.deleted_at IS NULL GROUP BY p.id ORDER BY 2`): {
			"2": deleted, "3": noVariant, "4": "select join: JOIN brands b ON b.id = p.brand_id", "5": deleted + "; " + noVariant,
		},
		selecting("SELECT p.id FROM products p LEFT JOIN variants v ON v.product_id = p.id WHERE v.colour = 'red' -- a comment\n AND(v.size = 'L' AND p.id BETWEEN 2 AND 9) GROUP BY p.id"): {
			"1": "select condition: p.id BETWEEN 2 AND 9", "3": "select condition: v.colour = 'red'", "6": "select condition: v.size = 'L' after v.colour = 'red'",
		},
		selecting("SELECT p.id FROM brands b, products p WHERE b.id = brand_id AND CASE WHEN p.id > 1 AND p.id < 3 THEN 0 ELSE 1 END"): {
			"2": "select condition: CASE WHEN p.id > 1 AND p.id < 3 THEN 0 ELSE 1 END", "4": "select condition: b.id = brand_id",
		},
		selecting("SELECT id FROM products WHERE id = 1 OR id = 2 AND deleted_at IS NULL"): {"2": "select condition: id = 1 OR id = 2 AND deleted_at IS NULL"},
		selecting("SELECT p.id FROM brands b JOIN products p ON b.id = p.brand_id"):        {"4": "select join: brands b JOIN products p ON b.id = p.brand_id"},
		selecting("SELECT p.id FROM products p JOIN variants v JOIN brands b ON b.id = v.id ON v.product_id = p.id"): {
			"2": "select join: products p JOIN variants v JOIN brands b ON b.id = v.id ON v.product_id = p.id",
		},
		selecting("SELECT p.id, COUNT(v.id) AS n FROM products p LEFT JOIN variants v ON v.product_id = p.id GROUP BY p.id HAVING n > 0 AND MAX(v.size) = 'L'"): {
			"3": "select having: n > 0", "6": "select having: MAX(v.size) = 'L' after n > 0",
		},
		selecting("SELECT p.id, t.n FROM products p JOIN (SELECT product_id, COUNT(*) AS n FROM variants GROUP BY product_id) t ON t.product_id = p.id WHERE t.n < 2"): {
			"3": "select join: JOIN (…) t ON t.product_id = p.id", "6": "select condition: t.n < 2",
		},
		selecting("SELECT id FROM products p WHERE EXISTS (SELECT 1 FROM variants v WHERE v.product_id = p.id AND size = 'S')"): {
			"1": "select condition: EXISTS (SELECT 1 FROM variants v WHERE v.product_id = p.id AND size = 'S')",
		},
		selecting("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT p.id FROM products p JOIN n ON n.i = p.id"): {
			"4": "select join: JOIN n ON n.i = p.id",
		},
		selecting("SELECT d.id FROM (SELECT id, brand_id FROM products p WHERE p.deleted_at IS NULL) d JOIN brands b ON b.id = d.brand_id") + ", where: id < 6": {
			"2": deleted, "4": "select join: JOIN brands b ON b.id = d.brand_id", "6": "where condition: id < 6",
		},
		// In UTC the day would be the 24th, and the first condition would fail.
		selecting("SELECT id FROM products WHERE DAY(at) = 25 AND at < NOW() + INTERVAL 50 YEAR AND id > 1"): {"1": "select condition: id > 1"},
		"table: products, where: DAY(at) = 25 AND id > 1":                                                    {"1": "where condition: id > 1"},
		"table: listed": {
			"2": "table condition: `p`.`deleted_at` is null", "3": "table join: join `variants` `v` on((`v`.`product_id` = `p`.`id`))",
		},
		"table: products, where: \"`order` > 1 AND deleted_at IS NULL\"": {
			"1": "where condition: `order` > 1", "2": "where condition: `order` > 1; where condition: deleted_at IS NULL",
		},
		"table: products, where: deleted_at IS NULL, include: {v: {" + variants + ", where: colour = 'red' AND size = 'L'}}": {
			"3": "include.v.join join: variants.product_id = products.id", "6": "include.v.where condition: size = 'L' after colour = 'red'",
			"5": "where condition: deleted_at IS NULL; include.v.join join: variants.product_id = products.id",
		},
		"table: products, include: {b: {table: brands, join: {id: brand_id}, many: true, required: true, through: {table: links, join: {product_id: id}}}}": {
			"2": "include.b.join join: brands.id = links.brand_id", "3": "include.b.through.join join: links.product_id = products.id",
		},
	} {
		p, err := planOf(t, setting, keys)
		if err != nil {
			t.Errorf("%s: %v", keys, err)
			continue
		}
		for _, id := range strings.Fields("1 2 3 4 5 6") {
			// MariaDB stores a view with fewer brackets.
			got, want := exclusionsOf(t, p, id), wanted[id]
			if setting.Server.MariaDB {
				want = strings.NewReplacer("((", "(", "))", ")").Replace(want)
			}
			if want != "" && got != want {
				t.Errorf("%s, id %s\n got %s\nwant %s", keys, id, got, want)
			}
		}
	}

	// Two rows have the id, and each passes one condition.
	p, err := planOf(t, setting, "table: offers, id: sku, where: store = 1 AND shown")
	must(t, err)
	if got := exclusionsOf(t, p, "a"); got != "where condition: shown after store = 1" {
		t.Errorf("got %s", got)
	}
	for id, want := range map[string]string{"a": "a", "A": "a", "b": ""} {
		if got, _, err := p.FindRow(t.Context(), id); got != want || err != nil {
			t.Errorf("the row of %s is %q: %v", id, got, err)
		}
	}
}

func TestExclusionsShowNoPieceOfAVariable(t *testing.T) {
	setting := newSetting(t, absenceSchema)
	setting.Hider = variables.HiderOf(map[string]string{"FILTER": "id>2 AND brand_id = 1"})
	p, err := planOf(t, setting, "table: products, where: id>2 AND brand_id = 1 AND deleted_at IS NULL")
	must(t, err)
	for id, want := range map[string]string{"1": "${FILTER} AND deleted_at IS NULL", "4": "${FILTER}", "5": "deleted_at IS NULL"} {
		if got := exclusionsOf(t, p, id); got != "where condition: "+want {
			t.Errorf("id %s: got %s", id, got)
		}
	}
}
