package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/product"
)

func TestFanOutResumesAfterKill(t *testing.T) {
	t.Parallel()
	const (
		items  = 3000
		config = shortLease + `scan: {page_size: 100, max_rows_per_second: %d}
indexes:
  brands: {table: brands}
  items: {table: items, columns: [name], include: {brand: {table: brands, join: {id: brand_id}, columns: [name]}}}`
		oracle = "SELECT i.id, JSON_OBJECT('name', i.name, 'brand', JSON_OBJECT('name', b.name)) FROM items i JOIN brands b ON b.id = brand_id"
	)
	r := newRig(t, setup{})
	r.createItems(items)
	r.exec(`CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(20)); INSERT INTO brands VALUES (1, 'before'), (2, 'other');
		ALTER TABLE items ADD brand_id INT NOT NULL DEFAULT 1, ADD KEY (brand_id);
		UPDATE items SET brand_id = 2, updated_at = updated_at WHERE id = 1`)
	r.configuref(config, 0)
	r.tidemark("run", "--once")

	queries := func(pattern string) int { return len(r.mysqlProxy.Queries(regexp.MustCompile(pattern))) }
	batches := queries("tidemark:read.* FROM \\S+`items` .* BETWEEN")
	includes := queries("tidemark:read \\*/ `brands`.`id`, `brands`.`name` FROM \\S+ AS `brands` WHERE .* IN \\(")
	// MariaDB's fence takes snapshots of its own.
	views := queries("WITH CONSISTENT SNAPSHOT")
	if batches == 0 || batches > items/20 || includes != batches || views < batches || views > batches && r.serverIs("mysql") {
		r.failf("%d documents took %d batches, %d queries of the include and %d snapshots", items, batches, includes, views)
	}

	// At this rate the job outlasts the steps up to the kill.
	r.configuref(config, 40)
	d := r.start("run")
	r.exec("UPDATE brands SET name = 'after' WHERE id = 1")
	r.untilStatus(func(status product.Status) error {
		job, err := status.OnlyJob("fanout")
		if err == nil && job.Rows == 0 {
			err = fmt.Errorf("the fan-out is %s with no row saved", job.State)
		}
		return err
	})
	r.exec("UPDATE items SET name = 'live' WHERE id = 1")
	r.untilDocument("items", "1", `{"name": "live", "brand": {"name": "other"}}`)
	r.untilDocument("brands", "1", `{"id": 1, "name": "after"}`)
	var streams int
	r.must(r.db.QueryRowContext(r.ctx, "SELECT COUNT(*) FROM information_schema.processlist WHERE user = ? AND command LIKE 'Binlog Dump%'",
		r.id).Scan(&streams))
	if streams != 1 {
		r.failf("two indexes use %d binlog connections, want 1", streams)
	}
	d.kill()
	interrupted, err := r.status().OnlyJob("fanout")
	r.must(err)
	if interrupted.State != "running" {
		r.failf("the fan-out was %s at the kill, want running", interrupted.State)
	}

	r.configuref(config, 0)
	r.start("run")
	r.wait()
	r.equal("items", oracle)
	job, err := r.status().OnlyJob("fanout")
	r.must(err)
	if job.Rows != items-1 {
		r.failf("the fan-out refreshed %d documents, want %d", job.Rows, items-1)
	}
	if history := r.writes("items")["2"]; len(history) != 2 {
		r.failf("a document from before the saved cursor was written %d times, want once by the snapshot and once by the fan-out", len(history))
	}
}
