package capture

import (
	"regexp"
	"testing"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

// A proxy sends some statements to another server, which has the tables and none of their rows.
func TestSplittingProxy(t *testing.T) {
	t.Parallel()
	other := rig.PrivateMySQL(t, testenv.MySQLOptions{GTID: true, ServerID: 2})
	const tables = `CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(9));
		CREATE TABLE items (id INT PRIMARY KEY, brand_id INT, KEY (brand_id))`
	const oracle = "SELECT i.id, JSON_OBJECT('id', i.id, 'brand', b.name) FROM items i JOIN brands b ON b.id = i.brand_id"
	prepare := func(t *testing.T, s rig.Setup) (r *rig.Rig, refuses func(*regexp.Regexp)) {
		r = rig.New(t, s)
		r.Exec(tables + "; INSERT INTO brands VALUES (1, 'Acme'); INSERT INTO items VALUES (1, 1)")
		_, err := r.Open(other.DSN("")).ExecContext(r.Ctx, "CREATE DATABASE "+r.ID+"; USE "+r.ID+"; "+tables)
		r.Must(err)
		r.Configure("indexes: {items: {table: items, columns: [id], include: {brand: {table: brands, join: {id: brand_id}, value: name}}}}")
		return r, func(diverted *regexp.Regexp) {
			r.Helper()
			r.Where = diverted.String() + ": "
			split := r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Divert, Match: diverted, To: other.DSN(r.ID)})
			defer split.Release()
			r.Answers(2, "mysql.url.*leads to several servers.*address of one server", "run", "--once")
		}
	}
	recovers := func(r *rig.Rig) {
		r.Helper()
		r.Tidemark("run", "--once")
		r.Equal("items", oracle)
	}
	t.Run("queries", func(t *testing.T) {
		r, refuses := prepare(t, rig.Setup{})
		// Here the other server also says who it is, so it is the one that is pinned.
		refuses(regexp.MustCompile(`^SELECT`))
		refuses(rig.ScanQuery)
		recovers(r)
		r.Exec("UPDATE brands SET name = 'Bolt'")
		refuses(regexp.MustCompile("tidemark:lookup"))
		refuses(rig.FenceQuery)
		refuses(rig.ReadQuery)
		recovers(r)
	})
	t.Run("with GTIDs", func(t *testing.T) {
		r, refuses := prepare(t, rig.Setup{GTID: true})
		// MariaDB gives the proxy's login results in a form that the dump's client does not read.
		if r.ServerIs("mysql") {
			refuses(regexp.MustCompile(`^(SELECT|SHOW)`)) // all but the dump
		}
		refuses(rig.FenceQuery)
	})
}
