package commands

import (
	"regexp"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

var onlyDefinitions = []string{"check", "--only", "definitions"}

func TestCheckBuildsASample(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(10_000)
	r.Exec(`CREATE TABLE few (id INT PRIMARY KEY); INSERT INTO few SELECT id FROM items WHERE id <= 20;
		CREATE TABLE parts (id INT AUTO_INCREMENT PRIMARY KEY, few_id INT, KEY (few_id));
		INSERT INTO parts (few_id) SELECT id FROM few UNION ALL SELECT id FROM few WHERE id > 2`)

	r.Configure("indexes: {few: {select: SELECT f.id FROM few f JOIN parts p ON p.few_id = f.id}}")
	r.Check(2, `error indexes.\S+: 18 of 20 sampled documents \(90%\) cannot be built: the statement gives several rows for this id \(ids 3, 4, 5, …\) => GROUP BY`,
		`ok indexes.\S+: a sample of 20 rows gives 2 documents of 8 bytes on average; for the largest, MySQL reads \d rows in`)

	// Only the newest tenth of the table fails.
	r.Configure(`indexes: {items: {table: items, computed: {n: {sql: "(SELECT few_id FROM parts WHERE few_id = IF(items.id > 8900, 3, 1))"}}}}`)
	scans := len(r.MySQLProxy.Queries(rig.ScanQuery))
	r.Answers(0, `warning +indexes.\S+: 10 of 100 sampled documents \(10%\) cannot be built: .*more than 1 row`, onlyDefinitions...)
	if scans = len(r.MySQLProxy.Queries(rig.ScanQuery)) - scans; scans > 10 {
		r.Errorf("the sample took %d scans", scans)
	}

	r.Configure(`indexes: {few: {table: few, where: id = 1, computed: {n: {sql: "(SELECT COUNT(*) FROM items WHERE items.id + 0 = few.id)"}}}}`)
	r.Answers(0, `warning +indexes.\S+: a sample of 20 rows gives 1 document .* MySQL reads 10,0\d\d rows`, onlyDefinitions...)

	r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Fail, Match: rig.ScanQuery})
	r.Answers(0, `unchecked +indexes.\S+: the sample of documents ended after 0 rows`, onlyDefinitions...)
}

func TestCheckOfDefinitionsNeedsRowsForAForEach(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(1)
	r.Exec("CREATE TABLE stores (code VARCHAR(9) PRIMARY KEY)")
	r.Configure(`indexes: {"shop_{code}": {for_each: {select: SELECT code FROM stores}, table: items, where: "title = '{code}'"}}`)
	r.Answers(2, `error +indexes.\S+shop_\{code\}: the select of its for_each returns no row`, onlyDefinitions...)
	r.Exec("INSERT INTO stores VALUES ('eu')")
	r.Answers(2, `error +indexes.\S+shop_eu.where: .*no column "title"`, onlyDefinitions...)
	r.Answers(2, `--only takes definitions, and got "kafka"`, "check", "--only", "kafka")
}

func TestCheckReadsSQLWithNoServer(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CLI.Env = append(r.CLI.Env, "TENANT=sesame-street")
	servers := "mysql: {url: 'user@" + r.NewSwitchboard("").Addr() + "/shop'}\n"
	r.Configure(servers + `indexes:
  sound: {select: 'SELECT "id" FROM {_table} WHERE at > NOW() - INTERVAL 1 DAY;', tables: ['items_\d+']}
  named: {table: items, include: {m: {table: meta, join: {item: id}, key: key, value: order, order_by: "a DESC, b"}}}`)
	r.Answers(1, `(?s)unchecked +mysql connection.*named: its SQL parses.*sound: its SQL parses.*could not finish; errors: 0`, onlyDefinitions...)

	r.Configure(servers + `indexes:
  a: {select: "SELECT id FORM items WHERE tenant = '${TENANT}'"}
  b: {select: SELECT id FROM items LIMIT 10}
  c: {table: items, where: "id >", computed: {luck: {sql: RAND()}}, include: {m: {table: meta, join: {item: id}, where: id = @least}}}
  d: {sources: [{select: SELECT id FROM items FOR UPDATE}]}
  "e_{code}": {for_each: {select: SELECT code FROM stores}, select: "SELECT id FROM items_{code} WHERE"}`)
	result, err := r.CLI.Run(r.Ctx, onlyDefinitions...)
	r.Must(err)
	r.Answered(result, 2, "did not pass; errors: 7")
	r.Shows(result.Stdout, `_a.select: it is not SQL.*items WHERE tenant = '\$\{TENANT\}'`, `_b.select: LIMIT`, `_c.where: it is not SQL`, `_c.computed.luck: RAND\(\)`,
		`_c.include.m.where: a variable`, `_d.sources\[0\].select: it has a locking clause`, `_e_\{code\}.select: it is not SQL`)
	if regexp.MustCompile("sesame").MatchString(result.Stdout + result.Stderr) {
		r.Errorf("a variable's value is shown: %s", result.Stdout)
	}

	r.Configure(servers + "indexes: {a: {select: SELECT id FORM items}}")
	r.Check(2, "error mysql connection", `error indexes.\S+_a.select: it is not SQL`)
}
