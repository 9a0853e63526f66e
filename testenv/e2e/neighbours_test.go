package e2e

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// In these cases something holds up the index items, and the index others must not notice.
const (
	neighbours = `indexes:
  items: {table: items, columns: [id, name], include: {kind: {table: kinds, columns: [label], join: {id: kind}}}}
  others: {table: others, columns: [id, name]}
`
	itemsWithKind = "SELECT i.id, JSON_OBJECT('id', i.id, 'name', name, 'kind', JSON_OBJECT('label', label)) FROM items i JOIN kinds k ON k.id = kind"
)

func (r *rig) createNeighbours(items int) {
	r.Helper()
	r.createItems(items)
	r.exec(`CREATE TABLE others LIKE items; INSERT INTO others SELECT id + 100000, name, updated_at FROM items WHERE id <= 20;
		CREATE TABLE kinds (id INT PRIMARY KEY, label VARCHAR(20)); INSERT INTO kinds VALUES (1, 'plain');
		ALTER TABLE items ADD kind INT NOT NULL DEFAULT 1, ADD KEY (kind)`)
}

// othersFlow changes rows that take every lane, and requires a wait for that index alone to bring them.
func (r *rig) othersFlow(name string) {
	r.Helper()
	r.exec("UPDATE others SET name = '" + name + "'")
	r.tidemark("wait", r.alias("others"))
	r.equal("others", othersOracle)
}

func (r *rig) lockTable(table string) *sql.Conn {
	r.Helper()
	locker := r.session()
	r.atEnd(func(ctx context.Context) error {
		_, err := locker.ExecContext(ctx, "UNLOCK TABLES")
		return err
	})
	r.execOn(locker, "LOCK TABLES "+table+" WRITE")
	return locker
}

// untilCause waits for `status` to print a match.
func (r *rig) untilCause(pattern string) {
	r.Helper()
	r.until(func() error {
		result, err := r.cli.Run(r.ctx, "status", "--json")
		if err == nil && !regexp.MustCompile(pattern).MatchString(result.Stdout) {
			err = fmt.Errorf("no match for %s in:\n%s", pattern, result.Stdout)
		}
		return err
	})
}

func (r *rig) caughtUpWithoutComparing() {
	r.Helper()
	for _, job := range r.fullPasses() {
		if !strings.HasPrefix(job, "snapshot") {
			r.failf("a full pass may have covered for a lost change: %s", job)
		}
	}
	if listed := r.tidemark("jobs", "list", "--json").Stdout; strings.Contains(listed, "reconcile") {
		r.failf("a job fell back on a reconcile:\n%s", listed)
	}
}

func TestLockHoldsUpOnlyItsIndex(t *testing.T) {
	inModes(t, []string{"plain", "kafka"}, func(r *rig) {
		r.createNeighbours(20)
		r.configure(shortLease + neighbours)
		d := r.start("run")
		r.wait()

		locker := r.lockTable("items")
		r.execOn(locker, "UPDATE items SET name = 'locked' WHERE id = 7")
		r.othersFlow("beside a lock")
		r.untilCause(`_items-000001 has waited \d+s to read documents \(id \\"7\\"\).*lock`)
		r.answers(1, "not synced", "wait", r.alias("items"), "--timeout", "500ms")

		r.where = "after a crash, with the checkpoint past the change: "
		d.kill()
		r.start("run")
		r.execOn(locker, "DELETE FROM items WHERE id = 8")
		r.othersFlow("after a restart")

		r.execOn(locker, "UNLOCK TABLES")
		r.wait()
		r.equal("items", itemsWithKind)
		r.caughtUpWithoutComparing()
	})
}

func TestSlowLookupHoldsUpOnlyItsChange(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.createNeighbours(20)
		r.configure(neighbours)
		r.start("run")
		r.wait()

		slow := r.trapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: regexp.MustCompile("tidemark:lookup")})
		r.exec("UPDATE kinds SET label = 'new'")
		r.must(slow.Await(r.ctx, 1))
		r.othersFlow("beside a lookup")
		r.exec("UPDATE items SET name = 'own change' WHERE id = 3")
		r.untilDocument("items", "3", `{"id": 3, "name": "own change", "kind": {"label": "new"}}`)

		slow.Release()
		r.wait()
		r.equal("items", itemsWithKind)
		r.caughtUpWithoutComparing()
		if writes := len(r.writes("items")["1"]); writes != 2 {
			r.failf("a document was written %d times, want once by the load and once for the change: the queue had lost nothing", writes)
		}
	})
}

// The lookups' queue fills up, so later changes are not kept, and must come from the binlog.
func TestIndexThatOverflowsCatchesUpFromTheLog(t *testing.T) {
	inModes(t, []string{"plain", "kafka"}, func(r *rig) {
		r.createNeighbours(20)
		r.exec("INSERT INTO kinds VALUES (2, 'rare'); UPDATE items SET kind = 2 WHERE id = 5")
		r.exec(fmt.Sprintf(`CREATE TABLE numbers (id INT PRIMARY KEY);
			INSERT INTO numbers SELECT 1000 * a.n + 100 * b.n + 10 * c.n + d.n FROM %[1]s a, %[1]s b, %[1]s c, %[1]s d`, digits))
		r.configure(neighbours)
		r.start("run")
		r.wait()

		slow := r.trapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: regexp.MustCompile("tidemark:lookup")})
		r.exec("UPDATE kinds SET label = 'first' WHERE id = 1")
		r.must(slow.Await(r.ctx, 1))
		r.exec("INSERT INTO kinds SELECT id + 10, 'unused' FROM numbers; INSERT INTO kinds SELECT id + 20000, 'unused' FROM numbers")
		r.othersFlow("beside a full queue")
		r.exec("UPDATE kinds SET label = 'not kept' WHERE id = 2")
		r.othersFlow("beside a dropped change")

		slow.Release()
		r.wait()
		r.equal("items", itemsWithKind)
		r.caughtUpWithoutComparing()
	})
}

func TestRefusedWritesHoldUpOnlyTheirIndex(t *testing.T) {
	inModes(t, []string{"kafka", "plain"}, func(r *rig) {
		r.createNeighbours(20)
		r.configure(neighbours)
		r.start("run")
		r.wait()

		busy := r.trapBulk(searchproxy.Rule{Action: searchproxy.FailItems, Status: 429, ID: "7"})
		r.exec("UPDATE items SET name = 'refused' WHERE id = 7")
		r.must(busy.Await(r.ctx, 1))
		r.othersFlow("beside refused writes")

		busy.Release()
		r.wait()
		r.equal("items", itemsWithKind)
		r.caughtUpWithoutComparing()
	})
}

func TestDocumentThatExplodesIsOneFailure(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		const (
			config = "mysql: {max_query_time: 2s}\nindexes:\n  others: {table: others, columns: [id, name]}\n  items:\n    select: %s"
			costly = `SELECT i.id, i.name, COUNT(DISTINCT a.id) a, COUNT(DISTINCT b.id) b, COUNT(DISTINCT c.id) c FROM items i
      LEFT JOIN parts a ON a.item_id = i.id LEFT JOIN parts b ON b.item_id = i.id LEFT JOIN parts c ON c.item_id = i.id GROUP BY i.id`
		)
		r.createNeighbours(1500)
		r.exec("CREATE TABLE parts (id INT PRIMARY KEY, item_id INT, KEY (item_id)); INSERT INTO parts SELECT id, 9999 FROM items; DELETE FROM items WHERE id > 40")
		r.configuref(config, costly)
		r.start("run")
		r.wait()

		r.exec("BEGIN; UPDATE parts SET item_id = 7; UPDATE items SET name = 'beside it'; COMMIT")
		r.untilProduct("INFO LIKE '%tidemark:read%' AND TIME >= 1")
		r.alters("parts")
		r.othersFlow("beside a slow query")
		r.answers(3, "failed documents remain: 1", "wait")
		r.answers(0, `\b7\b.*mysql.max_query_time`, "failures", "list")
		if report := r.compare("items", "SELECT id, JSON_OBJECT('id', id, 'name', name, 'a', 0, 'b', 0, 'c', 0) FROM items"); report.Stale != 1 || report.Missing+report.Orphaned != 0 {
			r.failf("only the failed document should be stale: %+v", report)
		}

		r.configuref(config, "SELECT id, name FROM items")
		r.tidemark("apply")
		r.equal("items", itemsOracle)
	})
}

func TestLockHoldsUpOnlyItsIndexInPollMode(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.createNeighbours(20)
		r.configure("mysql: {mode: poll}\nscan: {poll_interval: 200ms, safety_margin: 1s}\n" +
			"indexes: {items: {table: items, columns: [id, name]}, others: {table: others, columns: [id, name]}}")
		r.start("run")
		r.wait()

		locker := r.lockTable("items")
		r.execOn(locker, "UPDATE items SET name = 'locked' WHERE id = 7")
		r.othersFlow("beside a lock")

		r.execOn(locker, "UNLOCK TABLES")
		r.wait()
		r.equal("items", itemsOracle)
	})
}
