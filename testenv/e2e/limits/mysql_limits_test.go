package limits

import (
	"regexp"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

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
