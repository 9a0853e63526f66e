package capture

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestDDLInTheClientsCharacterSet(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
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
		r.Exec("CREATE TABLE " + c.table + " (id INT PRIMARY KEY); INSERT INTO " + c.table + " VALUES (1), (2)")
		config += "  " + c.charset + ": {table: " + c.table + "}\n"
	}
	r.Configure(config)
	r.Start("run")
	r.Wait()
	session := r.Session()
	run := func(statement string) {
		_, err := session.ExecContext(r.Ctx, statement)
		r.Must(err)
	}
	for _, c := range cases {
		truncate, err := c.encoding.NewEncoder().String("TRUNCATE `" + c.table + "`")
		r.Must(err)
		run("SET NAMES " + c.charset)
		run(truncate)
		r.Exec("INSERT INTO " + c.table + " VALUES (3)")
		r.Wait()
		r.Equal(c.charset, "SELECT id, JSON_OBJECT('id', id) FROM "+c.table)
	}
}

func TestTablesThatTheServerChangesUnasked(t *testing.T) {
	t.Parallel()
	server := rig.PrivateMySQL(t, testenv.MySQLOptions{Args: []string{
		"--loose-sql-generate-invisible-primary-key=ON", "--loose-show-gipk-in-create-table-and-information-schema=OFF",
	}})
	r := rig.New(t, rig.Setup{Server: server, Limit: 5 * time.Minute})
	r.Exec(`CREATE TABLE cache (id INT PRIMARY KEY) ENGINE=MEMORY; INSERT INTO cache VALUES (1);
		CREATE TABLE items (id INT NOT NULL, n INT, UNIQUE (id)); INSERT INTO items VALUES (7, 0), (8, 0)`)
	r.Configure("indexes: {cache: {table: cache}, items: {table: items}}")
	r.Start("run")
	r.Wait()
	r.UntilDocument("cache", "1", `{"id": 1}`)

	r.Where = "a generated primary key that the catalog hides: "
	r.Exec("UPDATE items SET n = 1 WHERE id = 8")
	r.Wait()
	key := "id"
	if r.ServerIs("mysql") {
		key = "my_row_id"
	}
	r.Equal("items", "SELECT "+key+", JSON_OBJECT('id', id, 'n', n) FROM items")

	r.Where = "a MEMORY table that a restart empties: "
	r.Must(server.Stop())
	r.Must(server.Start(r.Ctx))
	r.Exec("INSERT INTO cache VALUES (2)")
	r.Wait()
	r.Equal("cache", "SELECT id, JSON_OBJECT('id', id) FROM cache")
}

func TestInitTakesAUniqueKey(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Direct: true})
	r.Exec(fmt.Sprintf(`CREATE TABLE %[1]s (sku VARCHAR(9) NOT NULL, UNIQUE (sku)); INSERT INTO %[1]s VALUES ('a');
		CREATE TABLE parts (n INT NOT NULL, sku VARCHAR(9), UNIQUE (n), FOREIGN KEY (sku) REFERENCES %[1]s (sku)); INSERT INTO parts VALUES (1, 'a')`,
		r.Alias("items")))
	r.Initialise(r.MySQLURL, r.Alias("items"))
	r.Tidemark("run", "--once")
	r.UntilDocument("items", "a", `{"sku": "a", "parts": [{"n": 1, "sku": "a"}]}`)
}
