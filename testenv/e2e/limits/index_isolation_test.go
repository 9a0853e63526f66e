package limits

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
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

func createNeighbours(r *rig.Rig, items int) {
	r.Helper()
	r.CreateItems(items)
	r.Exec(`CREATE TABLE others LIKE items; INSERT INTO others SELECT id + 100000, name, updated_at FROM items WHERE id <= 20;
		CREATE TABLE kinds (id INT PRIMARY KEY, label VARCHAR(20)); INSERT INTO kinds VALUES (1, 'plain');
		ALTER TABLE items ADD kind INT NOT NULL DEFAULT 1, ADD KEY (kind)`)
}

// othersFlow changes rows that take every lane, and requires a wait for that index alone to bring them.
func othersFlow(r *rig.Rig, name string) {
	r.Helper()
	r.Exec("UPDATE others SET name = '" + name + "'")
	r.Tidemark("wait", r.Alias("others"))
	r.Equal("others", othersOracle)
}

func lockTable(r *rig.Rig, table string) *sql.Conn {
	r.Helper()
	locker := r.Session()
	r.AtEnd(func(ctx context.Context) error {
		_, err := locker.ExecContext(ctx, "UNLOCK TABLES")
		return err
	})
	execOn(r, locker, "LOCK TABLES "+table+" WRITE")
	return locker
}

// untilCause waits for `status` to print a match.
func untilCause(r *rig.Rig, pattern string) {
	r.Helper()
	r.Until(func() error {
		result, err := r.CLI.Run(r.Ctx, "status", "--json")
		if err == nil && !regexp.MustCompile(pattern).MatchString(result.Stdout) {
			err = fmt.Errorf("no match for %s in:\n%s", pattern, result.Stdout)
		}
		return err
	})
}

func caughtUpWithoutComparing(r *rig.Rig) {
	r.Helper()
	for _, job := range r.FullPasses() {
		if !strings.HasPrefix(job, "snapshot") {
			r.Failf("a full pass may have covered for a lost change: %s", job)
		}
	}
	if listed := r.Tidemark("jobs", "list", "--json").Stdout; strings.Contains(listed, "reconcile") {
		r.Failf("a job fell back on a reconcile:\n%s", listed)
	}
}

func TestLockHoldsUpOnlyItsIndex(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		createNeighbours(r, 20)
		r.Configure(rig.ShortLease + neighbours)
		d := r.Start("run")
		r.Wait()

		locker := lockTable(r, "items")
		execOn(r, locker, "UPDATE items SET name = 'locked' WHERE id = 7")
		othersFlow(r, "beside a lock")
		untilCause(r, `_items-000001 has waited \d+s to read documents \(id \\"7\\"\).*lock`)
		r.Answers(1, "not synced", "wait", r.Alias("items"), "--timeout", "500ms")

		r.Where = "after a crash, with the checkpoint past the change: "
		d.MustKill()
		r.Start("run")
		execOn(r, locker, "DELETE FROM items WHERE id = 8")
		othersFlow(r, "after a restart")

		execOn(r, locker, "UNLOCK TABLES")
		r.Wait()
		r.Equal("items", itemsWithKind)
		caughtUpWithoutComparing(r)
	})
}

// With no other index to follow, each term ends on the lock, and the next meets it again.
func TestLockThatOutlastsTermsIsOneBlock(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		createTagged(r)
		r.Configure(taggedIndex)
		r.Tidemark("run", "--once")

		locker := lockTable(r, "p")
		execOn(r, locker, "INSERT INTO p (id) VALUES (99)")
		d := r.Start("run")
		d.UntilLogged("a table is locked", 4)
		if strings.Contains(d.Log(), "takes writes again") || strings.Count(d.Log(), "an index takes no writes") != 1 {
			r.Failf("want one block, which has not ended:\n%s", d.Log())
		}

		execOn(r, locker, "UNLOCK TABLES")
		r.Wait()
		d.UntilLogged("takes writes again", 1)
		r.UntilDocument("p", "99", `{"id": 99, "tags": []}`)
	})
}

func TestSlowLookupHoldsUpOnlyItsChange(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		createNeighbours(r, 20)
		r.Configure(neighbours)
		r.Start("run")
		r.Wait()

		slow := r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: regexp.MustCompile("tidemark:lookup")})
		r.Exec("UPDATE kinds SET label = 'new'")
		r.Must(slow.Await(r.Ctx, 1))
		othersFlow(r, "beside a lookup")
		r.Exec("UPDATE items SET name = 'own change' WHERE id = 3")
		r.UntilDocument("items", "3", `{"id": 3, "name": "own change", "kind": {"label": "new"}}`)

		slow.Release()
		r.Wait()
		r.Equal("items", itemsWithKind)
		caughtUpWithoutComparing(r)
		if writes := len(r.Writes("items")["1"]); writes != 2 {
			r.Failf("a document was written %d times, want once by the load and once for the change: the queue had lost nothing", writes)
		}
	})
}

// The lookups' queue fills up, so later changes are not kept, and must come from the binlog.
func TestIndexThatOverflowsCatchesUpFromTheLog(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		createNeighbours(r, 20)
		r.Exec("INSERT INTO kinds VALUES (2, 'rare'); UPDATE items SET kind = 2 WHERE id = 5")
		r.Exec(fmt.Sprintf(`CREATE TABLE numbers (id INT PRIMARY KEY);
			INSERT INTO numbers SELECT 1000 * a.n + 100 * b.n + 10 * c.n + d.n FROM %[1]s a, %[1]s b, %[1]s c, %[1]s d`, rig.Digits))
		r.Configure(neighbours)
		r.Start("run")
		r.Wait()

		slow := r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: regexp.MustCompile("tidemark:lookup")})
		r.Exec("UPDATE kinds SET label = 'first' WHERE id = 1")
		r.Must(slow.Await(r.Ctx, 1))
		r.Exec("INSERT INTO kinds SELECT id + 10, 'unused' FROM numbers; INSERT INTO kinds SELECT id + 20000, 'unused' FROM numbers")
		othersFlow(r, "beside a full queue")
		r.Exec("UPDATE kinds SET label = 'not kept' WHERE id = 2")
		othersFlow(r, "beside a dropped change")

		slow.Release()
		r.Wait()
		r.Equal("items", itemsWithKind)
		caughtUpWithoutComparing(r)
	})
}

func TestRefusedWritesHoldUpOnlyTheirIndex(t *testing.T) {
	rig.InModes(t, []string{"kafka", "plain"}, func(r *rig.Rig) {
		createNeighbours(r, 20)
		r.Configure(rig.AnyPort + neighbours)
		d := r.Start("run")
		r.Wait()
		// Until a heartbeat has shown that the load was applied, a blocked index is reconciled.
		d.UntilMetric("last_success_timestamp_seconds{_items", float64(time.Now().Unix()+1), 1e12)

		busy := r.TrapBulk(searchproxy.Rule{Action: searchproxy.FailItems, Status: 429, ID: "7"})
		r.Exec("UPDATE items SET name = 'refused' WHERE id = 7")
		r.Must(busy.Await(r.Ctx, 1))
		othersFlow(r, "beside refused writes")

		busy.Release()
		r.Wait()
		r.Equal("items", itemsWithKind)
		caughtUpWithoutComparing(r)
	})
}

func TestDocumentThatExplodesIsOneFailure(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		const (
			config = "mysql: {max_query_time: 2s}\nindexes:\n  others: {table: others, columns: [id, name]}\n  items:\n    select: %s"
			costly = `SELECT i.id, i.name, COUNT(DISTINCT a.id) a, COUNT(DISTINCT b.id) b, COUNT(DISTINCT c.id) c FROM items i
      LEFT JOIN parts a ON a.item_id = i.id LEFT JOIN parts b ON b.item_id = i.id LEFT JOIN parts c ON c.item_id = i.id GROUP BY i.id`
		)
		createNeighbours(r, 1500)
		r.Exec("CREATE TABLE parts (id INT PRIMARY KEY, item_id INT, KEY (item_id)); INSERT INTO parts SELECT id, 9999 FROM items; DELETE FROM items WHERE id > 40")
		r.Configuref(config, costly)
		r.Start("run")
		r.Wait()

		r.Exec("BEGIN; UPDATE parts SET item_id = 7; UPDATE items SET name = 'beside it'; COMMIT")
		untilProduct(r, "INFO LIKE '%tidemark:read%' AND TIME >= 1")
		alters(r, "parts")
		othersFlow(r, "beside a slow query")
		r.Answers(3, "failed documents remain: 1", "wait")
		r.Answers(0, `\b7\b.*mysql.max_query_time`, "failures", "list")
		if report := r.Compare("items", "SELECT id, JSON_OBJECT('id', id, 'name', name, 'a', 0, 'b', 0, 'c', 0) FROM items"); report.Stale != 1 || report.Missing+report.Orphaned != 0 {
			r.Failf("only the failed document should be stale: %+v", report)
		}

		r.Configuref(config, "SELECT id, name FROM items")
		r.Tidemark("apply")
		r.Equal("items", rig.ItemsOracle)
	})
}

func TestLockHoldsUpOnlyItsIndexInPollMode(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		createNeighbours(r, 20)
		r.Configure("mysql: {mode: poll}\nscan: {poll_interval: 200ms, safety_margin: 1s}\n" +
			"indexes: {items: {table: items, columns: [id, name]}, others: {table: others, columns: [id, name]}}")
		r.Start("run")
		r.Wait()

		locker := lockTable(r, "items")
		execOn(r, locker, "UPDATE items SET name = 'locked' WHERE id = 7")
		othersFlow(r, "beside a lock")

		execOn(r, locker, "UNLOCK TABLES")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
	})
}
