package limits

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

var (
	lookupQuery  = regexp.MustCompile(`tidemark:lookup`)
	rowTestQuery = regexp.MustCompile(`tidemark:test`)
)

// languagesConfig takes a setting that can change in place.
const languagesConfig = `indexes:
  p_{lang}:
    for_each: {select: SELECT lang FROM langs}
    settings: {number_of_replicas: 0, priority: %d}
    select: >
      SELECT p.id, p.price, t.title, b.name FROM products p JOIN brands b ON b.id = p.brand_id
      JOIN titles t ON t.product_id = p.id AND t.lang = '{lang}'`

// startLanguages runs an index for each of so many languages, with two products of one brand.
func startLanguages(r *rig.Rig, count int) *rig.Daemon {
	r.Exec(`CREATE TABLE langs (lang VARCHAR(9) PRIMARY KEY); INSERT INTO langs VALUES ` + numbered(count, "('l#')") + `;
		CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(20)); INSERT INTO brands VALUES (1, 'a'), (2, 'unused');
		CREATE TABLE products (id INT PRIMARY KEY, brand_id INT, price INT, KEY (brand_id)); INSERT INTO products VALUES (1, 1, 10), (2, 1, 20);
		CREATE TABLE titles (product_id INT, lang VARCHAR(9), title VARCHAR(20), PRIMARY KEY (product_id, lang));
		INSERT INTO titles SELECT id, lang, 'old' FROM products, langs`)
	r.Configuref(languagesConfig, 0)
	leader := r.Start("run")
	r.Wait()
	return leader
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
	leader := startLanguages(r, languages)
	if cost := queriesFor(r, "UPDATE titles SET title = 'new' WHERE lang = 'l1' AND product_id = 1"); cost.reads != 1 || cost.rowTests > 1 {
		r.Errorf("a title in one language costs %+v, want one row test and one read", cost)
	}
	checkLookupsAreShared(r, languages)
	for i := range languages {
		r.Equal(fmt.Sprintf("p_l%d", i), fmt.Sprintf(`SELECT id, JSON_OBJECT('id', id, 'price', price, 'title', title, 'name', 'b')
			FROM products JOIN titles ON product_id = id AND lang = 'l%d'`, i))
	}
	r.Answers(0, fmt.Sprintf(`_p_\{lang\} +%d indexes +%[1]d live`, languages), "status")
	checkSettingTakesOneTerm(r, leader)
}

// checkLookupsAreShared holds the first lookup until the leader has stored that every index waits for its own.
func checkLookupsAreShared(r *rig.Rig, languages int) {
	before := len(r.MySQLProxy.Queries(lookupQuery))
	first := r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: lookupQuery, Times: 1})
	r.Exec("UPDATE brands SET name = 'b' WHERE id = 1")
	r.Must(first.Await(r.Context(), 1))
	r.Until(func() error {
		_, state, err := r.Engine.Do(r.Context(), http.MethodGet, "/"+r.Pipeline()+"/_source/state", nil)
		if waiting := strings.Count(string(state), "find the documents that a change touches"); err == nil && waiting < languages {
			return fmt.Errorf("%d of %d indexes wait for their lookup", waiting, languages)
		}
		return err
	})
	first.Release()
	r.Wait()
	if lookups := len(r.MySQLProxy.Queries(lookupQuery)) - before; lookups > 2 {
		r.Errorf("a brand costs %d lookups, want the first and one for all who asked meanwhile", lookups)
	}
}

func checkSettingTakesOneTerm(r *rig.Rig, leader *rig.Daemon) {
	const newTerm = "an index was applied or dropped"
	r.Configuref(languagesConfig, 7)
	began := time.Now()
	r.Tidemark("apply")
	r.Logf("changing a setting took %s", time.Since(began))
	if terms := strings.Count(leader.Log(), newTerm); terms != 1 {
		r.Errorf("changing a setting took %d terms, want one", terms)
	}
	r.Tidemark("plan")
}

func TestIndexesOfAForEachShareTheirQueries(t *testing.T) {
	t.Parallel()
	checkCostOfLanguages(t, 8)
}
