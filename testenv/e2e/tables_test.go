package e2e

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/tidemark/tidemark/testenv"
)

func TestDDLInTheClientsCharacterSet(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	cases := []struct {
		charset, table string
		encoding       encoding.Encoding
	}{
		{"gbk", "图片", simplifiedchinese.GBK}, // these bytes are valid UTF-8 too
		{"sjis", "表", japanese.ShiftJIS},     // its second byte is a backslash
		{"latin1", "größe", charmap.Windows1252},
	}
	config := "indexes:\n"
	for _, c := range cases {
		r.exec("CREATE TABLE " + c.table + " (id INT PRIMARY KEY); INSERT INTO " + c.table + " VALUES (1), (2)")
		config += "  " + c.charset + ": {table: " + c.table + "}\n"
	}
	r.configure(config)
	r.start("run")
	r.wait()
	session := r.session()
	run := func(statement string) {
		_, err := session.ExecContext(r.ctx, statement)
		r.must(err)
	}
	for _, c := range cases {
		truncate, err := c.encoding.NewEncoder().String("TRUNCATE `" + c.table + "`")
		r.must(err)
		run("SET NAMES " + c.charset)
		run(truncate)
		r.exec("INSERT INTO " + c.table + " VALUES (3)")
		r.wait()
		r.equal(c.charset, "SELECT id, JSON_OBJECT('id', id) FROM "+c.table)
	}
}

func TestTablesThatTheServerChangesUnasked(t *testing.T) {
	t.Parallel()
	server := privateMySQL(t, testenv.MySQLOptions{Args: []string{
		"--loose-sql-generate-invisible-primary-key=ON", "--loose-show-gipk-in-create-table-and-information-schema=OFF",
	}})
	r := newRig(t, setup{server: server, limit: 5 * time.Minute})
	r.exec(`CREATE TABLE cache (id INT PRIMARY KEY) ENGINE=MEMORY; INSERT INTO cache VALUES (1);
		CREATE TABLE items (id INT NOT NULL, n INT, UNIQUE (id)); INSERT INTO items VALUES (7, 0), (8, 0)`)
	r.configure("indexes: {cache: {table: cache}, items: {table: items}}")
	r.start("run")
	r.wait()
	r.untilDocument("cache", "1", `{"id": 1}`)

	r.where = "a generated primary key that the catalog hides: "
	r.exec("UPDATE items SET n = 1 WHERE id = 8")
	r.wait()
	key := "id"
	if r.serverIs("mysql") {
		key = "my_row_id"
	}
	r.equal("items", "SELECT "+key+", JSON_OBJECT('id', id, 'n', n) FROM items")

	r.where = "a MEMORY table that a restart empties: "
	r.must(server.Stop())
	r.must(server.Start(r.ctx))
	r.exec("INSERT INTO cache VALUES (2)")
	r.wait()
	r.equal("cache", "SELECT id, JSON_OBJECT('id', id) FROM cache")
}

func TestInitTakesAUniqueKey(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{direct: true})
	r.exec(fmt.Sprintf(`CREATE TABLE %[1]s (sku VARCHAR(9) NOT NULL, UNIQUE (sku)); INSERT INTO %[1]s VALUES ('a');
		CREATE TABLE parts (n INT NOT NULL, sku VARCHAR(9), UNIQUE (n), FOREIGN KEY (sku) REFERENCES %[1]s (sku)); INSERT INTO parts VALUES (1, 'a')`,
		r.alias("items")))
	r.initialise(r.mysqlURL, r.alias("items"))
	r.tidemark("run", "--once")
	r.untilDocument("items", "a", `{"sku": "a", "parts": [{"n": 1, "sku": "a"}]}`)
}
