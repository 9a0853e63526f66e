package limits

import (
	"regexp"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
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

// A server so busy that every read times out, for longer than one slow row is borne with.
func TestTimeoutsUnderLoadFailNoDocument(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.CreateItems(5)
		r.Configure(rig.ItemsIndex)
		d := r.Start("run")
		r.Wait()
		load := r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.TimeOut, Match: rig.ReadQuery})
		r.RenameItem(1)
		d.UntilLogged("even single documents cannot be read", 3)
		load.Release()
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
	})
}

// Pages of 100 rows or more time out, and so do lookups of several values.
func TestPagesShrinkAndStayComplete(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"binlog", "poll"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Setup{})
			r.CreateItems(2500)
			r.Exec(`CREATE TABLE kinds (id INT PRIMARY KEY, label VARCHAR(9),
					updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, KEY (updated_at));
				INSERT INTO kinds VALUES (1, 'a', '2024-01-01'), (2, 'b', '2024-01-01');
				ALTER TABLE items ADD kind INT DEFAULT 1, ADD KEY (kind); UPDATE items SET kind = 2, updated_at = updated_at WHERE id <= 100`)
			r.Configuref(`mysql: {mode: %s}
scan: {poll_interval: 200ms, safety_margin: 1s}
indexes: {items: {table: items, columns: [id, name], include: {kind: {table: kinds, columns: [label], join: {id: kind}}}}}`, mode)
			const oracle = "SELECT i.id, JSON_OBJECT('id', i.id, 'name', name, 'kind', JSON_OBJECT('label', label)) FROM items i JOIN kinds k ON k.id = kind"
			for _, query := range []string{`scan.* LIMIT \d{3,}`, `lookup.* LIMIT \d{4,}`, `absent.* IN \(([^,]*,){100}`} {
				r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.TimeOut, Match: regexp.MustCompile("tidemark:" + query)})
			}
			r.Start("run")
			r.Wait()
			r.Equal("items", oracle)
			r.Exec("UPDATE kinds SET label = 'new'")
			r.Wait()
			r.Equal("items", oracle)
			r.Exec("UPDATE items SET name = 'new' WHERE id > 2000")
			r.Wait()
			r.Equal("items", oracle)
			if passes := r.FullPasses(); len(passes) != 1 {
				r.Failf("full passes: %v, want only the snapshot", passes)
			}
			r.EngineSays("created", "PUT", "/"+r.Alias("items")+"/_doc/9999?refresh=true", "{}")
			r.Answers(3, `"checked": 2500,\s*"missing": 0,\s*"stale": 0,\s*"orphaned": 1`, "verify", "--json")

			r.Where = "growing back: "
			for _, trap := range r.Traps {
				trap.Release()
			}
			long := regexp.MustCompile(`tidemark:scan.* LIMIT 1[2-9]\d\b`)
			before := len(r.MySQLProxy.Queries(long))
			r.Tidemark("wait", "--reconcile")
			if len(r.MySQLProxy.Queries(long)) == before {
				r.Failf("the pages stayed short")
			}
		})
	}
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
