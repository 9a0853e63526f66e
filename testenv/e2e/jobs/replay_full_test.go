//go:build full

package jobs

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

func TestReplayRewritesItsRangeOnly(t *testing.T) {
	t.Parallel()
	const oracle = `SELECT id, JSON_OBJECT('id', id, 'name', name,
		'part', (SELECT JSON_OBJECT('name', p.name) FROM parts p WHERE p.item_id = i.id)) FROM items i`
	r := rig.New(t, rig.Setup{})
	items := r.Alias("items")
	r.CreateItems(20)
	r.Exec("CREATE TABLE parts (id INT PRIMARY KEY, item_id INT, name VARCHAR(9), UNIQUE (item_id)); INSERT INTO parts VALUES (1, 4, 'old'), (2, 5, 'old')")
	r.Configure(`mysql: {time_zone: "+08:00"}
indexes: {items: {table: items, exclude: [updated_at], include: {part: {table: parts, join: {item_id: id}, columns: [name]}}}}`)
	leader := r.Start("run")
	r.Wait()

	from := r.TimeApart()
	r.Exec(`UPDATE items SET name = 'then' WHERE id = 1;
		UPDATE items SET name = 'silent', updated_at = updated_at WHERE id = 2;
		DELETE FROM items WHERE id = 3;
		UPDATE parts SET name = 'new' WHERE id = 1;
		DELETE FROM parts WHERE id = 2;
		SET sql_log_bin = 0; UPDATE items SET name = 'unlogged' WHERE id = 6; SET sql_log_bin = 1`)
	to := time.Now().Format(time.RFC3339Nano)
	r.TimeApart()
	r.Exec("UPDATE items SET name = 'today' WHERE id = 1; DELETE FROM items WHERE id = 7")
	r.Wait()
	// Documents 1 to 6 changed in the range, 7 after it, and 8 before it.
	var damage strings.Builder
	for id := 1; id <= 8; id++ {
		fmt.Fprintf(&damage, "{\"index\": {\"_id\": \"%d\"}}\n{\"name\": \"damaged\"}\n", id)
	}
	r.EngineSays(`"errors":false`, "POST", "/"+items+"/_bulk?refresh=true", damage.String())

	written, before := len(r.SearchProxy.Writes()), r.Status()
	r.Answers(2, "the range is reversed", "replay", items, "--from", "1h", "--to", "2h")
	r.Answers(2, `"yesterday" is not a time`, "replay", items, "--from", "yesterday")
	r.Answers(2, `there is no index "nope"`, "replay", "nope", "--from", "1h")
	r.Answers(0, `dry run: 2 documents by updated_at and 5 by the binlog`, "replay", items, "--from", from, "--to", to, "--dry-run")
	r.Answers(0, `\(2h0m0s\)`, "replay", items, "--from", "2h", "--dry-run")
	r.Answers(0, `(?s)range: 2024-01-01T08:00:00\+08:00 to 2024-01-01T23:59:59\+08:00.*mysql.time_zone.*1\d documents by updated_at.*would reconcile`,
		"replay", items, "--from", "2024-01-01 08:00", "--to", "2024-01-01", "--dry-run")
	if len(r.SearchProxy.Writes()) != written || len(r.Status().Jobs) != len(before.Jobs) {
		r.Failf("a refusal or a dry run changed something")
	}

	// Stopped in the middle of the past, the leader saves a checkpoint in the present.
	held := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: "3"})
	replay := r.Launch("replay", items, "--from", from, "--to", to)
	r.Must(held.Await(r.Ctx, 1))
	leader.Terminate()
	held.Release()
	leader.Exits(0)
	if was, is := before.Checkpoint, r.Status().Checkpoint; cmp.Or(cmp.Compare(is.File, was.File), cmp.Compare(is.Offset, was.Offset)) < 0 {
		r.Failf("the checkpoint went back from %+v to %+v", was, is)
	}
	replay.EndsWith(0, `replay of \S+ done: \d+ rows\n`)
	if report := r.Compare("items", oracle); report.Missing != 0 || report.Stale != 1 || report.Orphaned != 1 {
		r.Failf("want just 7 and 8 still wrong: %v", report.Err())
	}
	r.Answers(3, `(?s)stale +8 .*orphaned +7\b`, "verify")

	r.Answers(0, "reconciled the whole index, because the binlog reaches back only to", "replay", items, "--from", "2020-01-01", "--to", "2020-01-02")
	r.Equal("items", oracle)
}
