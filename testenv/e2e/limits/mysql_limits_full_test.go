//go:build full

package limits

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestMaxExecutionTime(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Server: rig.PrivateMySQL(t, testenv.MySQLOptions{}), Limit: 5 * time.Minute})
	r.CreateItems(400)
	// Each part costs a few milliseconds.
	r.Exec(`CREATE TABLE parts (id INT PRIMARY KEY, item_id INT, KEY (item_id)); INSERT INTO parts SELECT id, id FROM items`)
	r.Configure(`lanes: 1
indexes:
  items:
    table: items
    columns: [id, name]
    include:
      parts: {table: parts, columns: [id], join: {item_id: id}, many: true, where: "SHA2(REPEAT(SHA2(id, 256), 15000), 512) <> ''"}`)
	const oracle = "SELECT id, JSON_OBJECT('id', id, 'name', name, 'parts', JSON_ARRAY(JSON_OBJECT('id', id))) FROM items"
	if r.ServerIs("mariadb") {
		r.Exec("ALTER USER " + r.ID + " WITH MAX_STATEMENT_TIME 0.25")
	} else {
		r.Exec("SET GLOBAL max_execution_time = 250")
	}
	d := r.Start("run")
	r.Wait()
	r.Equal("items", oracle)

	r.Where = "a lock: "
	locker := r.Session()
	execOn(r, locker, "LOCK TABLES parts WRITE")
	r.RenameItem(1)
	d.UntilLogged("waiting for table", 1)
	execOn(r, locker, "UNLOCK TABLES")
	r.Wait()

	r.Where = "a row that can never be read: "
	r.Exec("INSERT INTO parts SELECT 1000 + id, 7 FROM items; UPDATE items SET name = 'beside it' WHERE id = 8")
	r.Answers(3, "failed documents remain: 1", "wait")
	r.Answers(0, `\b7\b.*max_execution_time`, "failures", "list")
	r.Exec("DELETE FROM parts WHERE id > 1000")
	r.Wait()
	r.Equal("items", oracle)
}

func TestMaxAllowedPacket(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Server: rig.PrivateMySQL(t, testenv.MySQLOptions{})})
	r.CreateItems(1500)
	r.Exec(`CREATE TABLE p (id VARCHAR(64) PRIMARY KEY, body MEDIUMTEXT);
		CREATE TABLE child (id VARCHAR(64) PRIMARY KEY, p_id VARCHAR(64), next VARCHAR(64), KEY (p_id));
		INSERT INTO p SELECT SHA2(id, 256), IF(id = 2, REPEAT('x', 100000), 'short') FROM items;
		INSERT INTO child SELECT SHA2(id, 256), SHA2(1, 256), SHA2(id, 256) FROM items;
		SET GLOBAL max_allowed_packet = 16384`)
	r.Configure(`indexes:
  p: {table: p, computed: {long: "CHAR_LENGTH(CONCAT(body, '!')) > 9"}}
  nested:
    table: p
    include:
      children: {table: child, columns: [id], join: {p_id: id}, many: true, include: {next: {table: p, columns: [id], join: {id: next}}}}`)
	r.Start("run")
	r.Answers(3, "failed documents remain: 1", "wait")
	r.Answers(0, "max_allowed_packet", "failures", "list")
	r.Exec("UPDATE p SET body = 'mended' WHERE LENGTH(body) > 9; UPDATE child SET p_id = id")
	r.Wait()
	r.Tidemark("verify")
	r.Equal("nested", "SELECT id, JSON_OBJECT('id', id, 'body', body, 'children', JSON_ARRAY(JSON_OBJECT('id', id, 'next', JSON_OBJECT('id', id)))) FROM p")
}
