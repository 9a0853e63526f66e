package e2e

import (
	"regexp"
	"testing"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

// A proxy sends some statements to another server, which has the tables and none of their rows.
func TestSplittingProxy(t *testing.T) {
	t.Parallel()
	other := privateMySQL(t, testenv.MySQLOptions{GTID: true, ServerID: 2})
	const tables = `CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(9));
		CREATE TABLE items (id INT PRIMARY KEY, brand_id INT, KEY (brand_id))`
	const oracle = "SELECT i.id, JSON_OBJECT('id', i.id, 'brand', b.name) FROM items i JOIN brands b ON b.id = i.brand_id"
	prepare := func(t *testing.T, s setup) (r *rig, refuses func(*regexp.Regexp)) {
		r = newRig(t, s)
		r.exec(tables + "; INSERT INTO brands VALUES (1, 'Acme'); INSERT INTO items VALUES (1, 1)")
		_, err := r.open(other.DSN("")).ExecContext(r.ctx, "CREATE DATABASE "+r.id+"; USE "+r.id+"; "+tables)
		r.must(err)
		r.configure("indexes: {items: {table: items, columns: [id], include: {brand: {table: brands, join: {id: brand_id}, value: name}}}}")
		return r, func(diverted *regexp.Regexp) {
			r.Helper()
			r.where = diverted.String() + ": "
			split := r.trapQuery(mysqlproxy.Rule{Action: mysqlproxy.Divert, Match: diverted, To: other.DSN(r.id)})
			defer split.Release()
			r.answers(2, "mysql.url.*leads to several servers.*address of one server", "run", "--once")
		}
	}
	recovers := func(r *rig) {
		r.Helper()
		r.tidemark("run", "--once")
		r.equal("items", oracle)
	}
	t.Run("queries", func(t *testing.T) {
		r, refuses := prepare(t, setup{})
		// Here the other server also says who it is, so it is the one that is pinned.
		refuses(regexp.MustCompile(`^SELECT`))
		refuses(scanQuery)
		recovers(r)
		r.exec("UPDATE brands SET name = 'Bolt'")
		refuses(regexp.MustCompile("tidemark:lookup"))
		refuses(fenceQuery)
		refuses(readQuery)
		recovers(r)
	})
	t.Run("with GTIDs", func(t *testing.T) {
		r, refuses := prepare(t, setup{gtid: true})
		// MariaDB gives the proxy's login results in a form that the dump's client does not read.
		if r.serverIs("mysql") {
			refuses(regexp.MustCompile(`^(SELECT|SHOW)`)) // all but the dump
		}
		refuses(fenceQuery)
	})
}
