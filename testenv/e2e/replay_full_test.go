//go:build full

package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

func TestReplayRewritesItsRangeOnly(t *testing.T) {
	t.Parallel()
	const oracle = `SELECT id, JSON_OBJECT('id', id, 'name', name,
		'part', (SELECT JSON_OBJECT('name', p.name) FROM parts p WHERE p.item_id = i.id)) FROM items i`
	r := newRig(t, setup{})
	items := r.alias("items")
	r.createItems(20)
	r.exec("CREATE TABLE parts (id INT PRIMARY KEY, item_id INT, name VARCHAR(9), UNIQUE (item_id)); INSERT INTO parts VALUES (1, 4, 'old'), (2, 5, 'old')")
	r.configure(`mysql: {time_zone: "+08:00"}
indexes: {items: {table: items, exclude: [updated_at], include: {part: {table: parts, join: {item_id: id}, columns: [name]}}}}`)
	leader := r.start("run")
	r.wait()

	from := r.timeApart()
	r.exec(`UPDATE items SET name = 'then' WHERE id = 1;
		UPDATE items SET name = 'silent', updated_at = updated_at WHERE id = 2;
		DELETE FROM items WHERE id = 3;
		UPDATE parts SET name = 'new' WHERE id = 1;
		DELETE FROM parts WHERE id = 2;
		SET sql_log_bin = 0; UPDATE items SET name = 'unlogged' WHERE id = 6; SET sql_log_bin = 1`)
	to := time.Now().Format(time.RFC3339Nano)
	r.timeApart()
	r.exec("UPDATE items SET name = 'today' WHERE id = 1; DELETE FROM items WHERE id = 7")
	r.wait()
	// Documents 1 to 6 changed in the range, 7 after it, and 8 before it.
	var damage strings.Builder
	for id := 1; id <= 8; id++ {
		fmt.Fprintf(&damage, "{\"index\": {\"_id\": \"%d\"}}\n{\"name\": \"damaged\"}\n", id)
	}
	r.engineSays(`"errors":false`, "POST", "/"+items+"/_bulk?refresh=true", damage.String())

	written, before := len(r.searchProxy.Writes()), r.status()
	r.answers(2, "the range is reversed", "replay", items, "--from", "1h", "--to", "2h")
	r.answers(2, `"yesterday" is not a time`, "replay", items, "--from", "yesterday")
	r.answers(2, `there is no index "nope"`, "replay", "nope", "--from", "1h")
	r.answers(0, `dry run: 2 documents by updated_at and 5 by the binlog`, "replay", items, "--from", from, "--to", to, "--dry-run")
	r.answers(0, `\(2h0m0s\)`, "replay", items, "--from", "2h", "--dry-run")
	r.answers(0, `(?s)range: 2024-01-01T08:00:00\+08:00 to 2024-01-01T23:59:59\+08:00.*mysql.time_zone.*1\d documents by updated_at.*would reconcile`,
		"replay", items, "--from", "2024-01-01 08:00", "--to", "2024-01-01", "--dry-run")
	if len(r.searchProxy.Writes()) != written || len(r.status().Jobs) != len(before.Jobs) {
		r.failf("a refusal or a dry run changed something")
	}

	// Stopped in the middle of the past, the leader saves a checkpoint in the present.
	held := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: "3"})
	replay := r.launch("replay", items, "--from", from, "--to", to)
	r.must(held.Await(r.ctx, 1))
	leader.terminate()
	held.Release()
	leader.exits(0)
	if was, is := before.Checkpoint, r.status().Checkpoint; cmp.Or(cmp.Compare(is.File, was.File), cmp.Compare(is.Offset, was.Offset)) < 0 {
		r.failf("the checkpoint went back from %+v to %+v", was, is)
	}
	replay.endsWith(0, `replay of \S+ done: \d+ rows\n`)
	if report := r.compare("items", oracle); report.Missing != 0 || report.Stale != 1 || report.Orphaned != 1 {
		r.failf("want just 7 and 8 still wrong: %v", report.Err())
	}
	r.answers(3, `(?s)stale +8 .*orphaned +7\b`, "verify")

	r.answers(0, "reconciled the whole index, because the binlog reaches back only to", "replay", items, "--from", "2020-01-01", "--to", "2020-01-02")
	r.equal("items", oracle)
}
