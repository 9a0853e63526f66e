package documents

import (
	"regexp"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestReplayFollowsTheClock(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.Exec("CREATE TABLE items (id INT PRIMARY KEY, starts DATETIME, KEY (starts)); INSERT INTO items VALUES (1, '2020-01-01'), (2, '2099-01-01'), (3, '2099-01-01')")
	r.Configure("indexes: {items: {table: items, columns: [id], where: starts <= NOW()}}")
	r.Tidemark("run", "--once")
	from := r.TimeApart()
	r.Exec("DO SLEEP(1)")
	inRange := time.Now().UTC().Format(time.DateTime)
	r.Start("run")
	r.Wait()

	// Neither the binlog nor a tick names these rows, whose times have passed: one in the range, one before it.
	r.Exec("SET sql_log_bin = 0; UPDATE items SET starts = IF(id = 2, '" + inRange + "', '2021-01-01') WHERE id > 1; SET sql_log_bin = 1")
	r.Wait()
	r.Equal("items", "SELECT id, JSON_OBJECT('id', id) FROM items WHERE id = 1")
	r.Tidemark("replay", r.Alias("items"), "--from", from)
	r.Equal("items", "SELECT id, JSON_OBJECT('id', id) FROM items WHERE id < 3")
}

func TestABatchCostsOneQueryAnInclude(t *testing.T) {
	t.Parallel()
	const items = 300
	r := rig.New(t, rig.Setup{})
	r.CreateItems(items)
	r.Exec(`CREATE TABLE brands (id INT PRIMARY KEY, maker INT); INSERT INTO brands SELECT id, id FROM items;
		CREATE TABLE tags (code VARCHAR(9) PRIMARY KEY); INSERT INTO tags SELECT id FROM items;
		CREATE TABLE links (item_id INT, code VARCHAR(9), position INT); INSERT INTO links SELECT id, id, 1 FROM items;
		CREATE TABLE meta (item_id INT, name VARCHAR(9), PRIMARY KEY (item_id, name)); INSERT INTO meta SELECT id, 'size' FROM items;
		CREATE TABLE labels (id INT PRIMARY KEY); INSERT INTO labels SELECT id FROM items;
		CREATE TABLE folders (id INT PRIMARY KEY, parent_id INT);
		INSERT INTO folders SELECT id, 1000 + id FROM items UNION SELECT 1000 + id, 2000 + id FROM items UNION SELECT 2000 + id, NULL FROM items`)
	r.Configure(`indexes:
  items:
    table: items
    include:
      brand: {table: brands, join: {id: id}, required: true, flatten: true, columns: [maker]}
      tags: {table: tags, through: {table: links, join: {item_id: id}, where: position > 0, order_by: position}, join: {code: code}, many: true, value: code}
      meta: {table: meta, join: {item_id: id}, key: name, value: item_id}
      path: {table: folders, join: {id: id}, ancestors: {id: parent_id}, include: {label: {table: labels, join: {id: id}}}}`)
	r.Tidemark("run", "--once")
	r.WrittenOnce("items", items)

	// A query is known by the table of its first field. Those that check the definition have no keys.
	queries := func(table string) int {
		return len(r.MySQLProxy.Queries(regexp.MustCompile("tidemark:read \\*/ [^,]+, `" + table + "`\\..* (IN \\(|BETWEEN)")))
	}
	batches, all := queries("items"), 0
	if batches == 0 || batches > items/20 {
		r.Failf("%d documents took %d batches", items, batches)
	}
	for table, each := range map[string]int{"items": 1, "brands": 1, "tags": 1, "meta": 1, "folders": 3, "labels": 1} {
		all += each * batches
		if queries(table) != each*batches {
			r.Failf("%d batches took %d queries of %s, want %d each", batches, queries(table), table, each)
		}
	}
	if sent := len(r.MySQLProxy.Queries(regexp.MustCompile(`tidemark:read.* (IN \(|BETWEEN)`))); sent != all {
		r.Failf("%d batches took %d queries, want %d", batches, sent, all)
	}
}
