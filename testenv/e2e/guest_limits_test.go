package e2e

import (
	"regexp"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

func TestMaxExecutionTime(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{server: privateMySQL(t, testenv.MySQLOptions{}), limit: 5 * time.Minute})
	r.createItems(400)
	// Each part costs a few milliseconds.
	r.exec(`CREATE TABLE parts (id INT PRIMARY KEY, item_id INT, KEY (item_id)); INSERT INTO parts SELECT id, id FROM items`)
	r.configure(`lanes: 1
indexes:
  items:
    table: items
    columns: [id, name]
    include:
      parts: {table: parts, columns: [id], join: {item_id: id}, many: true, where: "SHA2(REPEAT(SHA2(id, 256), 15000), 512) <> ''"}`)
	const oracle = "SELECT id, JSON_OBJECT('id', id, 'name', name, 'parts', JSON_ARRAY(JSON_OBJECT('id', id))) FROM items"
	if r.serverIs("mariadb") {
		r.exec("ALTER USER " + r.id + " WITH MAX_STATEMENT_TIME 0.25")
	} else {
		r.exec("SET GLOBAL max_execution_time = 250")
	}
	d := r.start("run")
	r.wait()
	r.equal("items", oracle)

	r.where = "a lock: "
	locker := r.session()
	r.execOn(locker, "LOCK TABLES parts WRITE")
	r.renameItem(1)
	d.untilLogged("waiting for table", 1)
	r.execOn(locker, "UNLOCK TABLES")
	r.wait()

	r.where = "a row that can never be read: "
	r.exec("INSERT INTO parts SELECT 1000 + id, 7 FROM items; UPDATE items SET name = 'beside it' WHERE id = 8")
	r.answers(3, "failed documents remain: 1", "wait")
	r.answers(0, `\b7\b.*max_execution_time`, "failures", "list")
	r.exec("DELETE FROM parts WHERE id > 1000")
	r.wait()
	r.equal("items", oracle)
}

// A server so busy that every read times out, for longer than one slow row is borne with.
func TestTimeoutsUnderLoadFailNoDocument(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.createItems(5)
		r.configure(itemsIndex)
		d := r.start("run")
		r.wait()
		load := r.trapQuery(mysqlproxy.Rule{Action: mysqlproxy.TimeOut, Match: readQuery})
		r.renameItem(1)
		d.untilLogged("even single documents cannot be read", 3)
		load.Release()
		r.wait()
		r.equal("items", itemsOracle)
	})
}

// Pages of 100 rows or more time out, and so do lookups of several values.
func TestPagesShrinkAndStayComplete(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"binlog", "poll"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, setup{})
			r.createItems(2500)
			r.exec(`CREATE TABLE kinds (id INT PRIMARY KEY, label VARCHAR(9),
					updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, KEY (updated_at));
				INSERT INTO kinds VALUES (1, 'a', '2024-01-01'), (2, 'b', '2024-01-01');
				ALTER TABLE items ADD kind INT DEFAULT 1, ADD KEY (kind); UPDATE items SET kind = 2, updated_at = updated_at WHERE id <= 100`)
			r.configuref(`mysql: {mode: %s}
scan: {poll_interval: 200ms, safety_margin: 1s}
indexes: {items: {table: items, columns: [id, name], include: {kind: {table: kinds, columns: [label], join: {id: kind}}}}}`, mode)
			const oracle = "SELECT i.id, JSON_OBJECT('id', i.id, 'name', name, 'kind', JSON_OBJECT('label', label)) FROM items i JOIN kinds k ON k.id = kind"
			for _, query := range []string{`scan.* LIMIT \d{3,}`, `lookup.* LIMIT \d{4,}`, `absent.* IN \(([^,]*,){100}`} {
				r.trapQuery(mysqlproxy.Rule{Action: mysqlproxy.TimeOut, Match: regexp.MustCompile("tidemark:" + query)})
			}
			r.start("run")
			r.wait()
			r.equal("items", oracle)
			r.exec("UPDATE kinds SET label = 'new'")
			r.wait()
			r.equal("items", oracle)
			r.exec("UPDATE items SET name = 'new' WHERE id > 2000")
			r.wait()
			r.equal("items", oracle)
			if passes := r.fullPasses(); len(passes) != 1 {
				r.failf("full passes: %v, want only the snapshot", passes)
			}
			r.engineSays("created", "PUT", "/"+r.alias("items")+"/_doc/9999?refresh=true", "{}")
			r.answers(3, `"checked": 2500,\s*"missing": 0,\s*"stale": 0,\s*"orphaned": 1`, "verify", "--json")

			r.where = "growing back: "
			for _, trap := range r.traps {
				trap.Release()
			}
			long := regexp.MustCompile(`tidemark:scan.* LIMIT 1[2-9]\d\b`)
			before := len(r.mysqlProxy.Queries(long))
			r.tidemark("wait", "--reconcile")
			if len(r.mysqlProxy.Queries(long)) == before {
				r.failf("the pages stayed short")
			}
		})
	}
}

func TestMaxAllowedPacket(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{server: privateMySQL(t, testenv.MySQLOptions{})})
	r.createItems(1500)
	r.exec(`CREATE TABLE p (id VARCHAR(64) PRIMARY KEY, body MEDIUMTEXT);
		CREATE TABLE child (id VARCHAR(64) PRIMARY KEY, p_id VARCHAR(64), next VARCHAR(64), KEY (p_id));
		INSERT INTO p SELECT SHA2(id, 256), IF(id = 2, REPEAT('x', 100000), 'short') FROM items;
		INSERT INTO child SELECT SHA2(id, 256), SHA2(1, 256), SHA2(id, 256) FROM items;
		SET GLOBAL max_allowed_packet = 16384`)
	r.configure(`indexes:
  p: {table: p, computed: {long: "CHAR_LENGTH(CONCAT(body, '!')) > 9"}}
  nested:
    table: p
    include:
      children: {table: child, columns: [id], join: {p_id: id}, many: true, include: {next: {table: p, columns: [id], join: {id: next}}}}`)
	r.start("run")
	r.answers(3, "failed documents remain: 1", "wait")
	r.answers(0, "max_allowed_packet", "failures", "list")
	r.exec("UPDATE p SET body = 'mended' WHERE LENGTH(body) > 9; UPDATE child SET p_id = id")
	r.wait()
	r.tidemark("verify")
	r.equal("nested", "SELECT id, JSON_OBJECT('id', id, 'body', body, 'children', JSON_ARRAY(JSON_OBJECT('id', id, 'next', JSON_OBJECT('id', id)))) FROM p")
}
