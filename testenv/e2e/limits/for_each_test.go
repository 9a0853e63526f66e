package limits

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

var (
	lookupQuery  = regexp.MustCompile(`tidemark:lookup`)
	rowTestQuery = regexp.MustCompile(`tidemark:test`)
)

// startLanguages runs an index for each of so many languages, with two products of one brand.
func startLanguages(r *rig.Rig, count int) {
	r.Exec(`CREATE TABLE langs (lang VARCHAR(9) PRIMARY KEY); INSERT INTO langs VALUES ` + numbered(count, "('l#')") + `;
		CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(20)); INSERT INTO brands VALUES (1, 'a'), (2, 'unused');
		CREATE TABLE products (id INT PRIMARY KEY, brand_id INT, price INT, KEY (brand_id)); INSERT INTO products VALUES (1, 1, 10), (2, 1, 20);
		CREATE TABLE titles (product_id INT, lang VARCHAR(9), title VARCHAR(20), PRIMARY KEY (product_id, lang));
		INSERT INTO titles SELECT id, lang, 'old' FROM products, langs`)
	r.Configure(`indexes:
  p_{lang}:
    for_each: {select: SELECT lang FROM langs}
    settings: {number_of_replicas: 0}
    select: >
      SELECT p.id, p.price, t.title, b.name FROM products p JOIN brands b ON b.id = p.brand_id
      JOIN titles t ON t.product_id = p.id AND t.lang = '{lang}'`)
	r.Start("run")
	r.Wait()
}

// queries are those that one change has cost.
type queries struct{ rowTests, lookups, reads int }

func queriesFor(r *rig.Rig, change string) queries {
	count := func() queries {
		return queries{len(r.MySQLProxy.Queries(rowTestQuery)), len(r.MySQLProxy.Queries(lookupQuery)), len(r.MySQLProxy.Queries(rig.ReadQuery))}
	}
	before := count()
	r.Exec(change)
	r.Wait()
	after := count()
	cost := queries{after.rowTests - before.rowTests, after.lookups - before.lookups, after.reads - before.reads}
	r.Logf("%s: %+v", change, cost)
	return cost
}

func checkCostOfLanguages(t *testing.T, languages int) {
	r := rig.New(t, rig.Setup{})
	startLanguages(r, languages)
	if cost := queriesFor(r, "UPDATE titles SET title = 'new' WHERE lang = 'l1' AND product_id = 1"); cost.reads != 1 || cost.rowTests > 1 {
		r.Errorf("a title in one language costs %+v, want one row test and one read", cost)
	}
	// Those that ask while a lookup is under way share the next, so how many there are depends on timing.
	if cost := queriesFor(r, "UPDATE brands SET name = 'b' WHERE id = 1"); cost.lookups >= languages {
		r.Errorf("a brand costs %+v, want fewer lookups than indexes", cost)
	}
	queriesFor(r, "UPDATE products SET price = 11 WHERE id = 1")
	for i := range languages {
		r.Equal(fmt.Sprintf("p_l%d", i), fmt.Sprintf(`SELECT id, JSON_OBJECT('id', id, 'price', price, 'title', title, 'name', 'b')
			FROM products JOIN titles ON product_id = id AND lang = 'l%d'`, i))
	}
	r.Answers(0, fmt.Sprintf(`_p_\{lang\} +%d indexes +%[1]d live`, languages), "status")
}

func TestIndexesOfAForEachShareTheirQueries(t *testing.T) {
	t.Parallel()
	checkCostOfLanguages(t, 8)
}
