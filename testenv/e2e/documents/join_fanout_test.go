package documents

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

func TestFanOutResumesAfterKill(t *testing.T) {
	t.Parallel()
	const (
		items  = 3000
		config = rig.ShortLease + `scan: {page_size: 100, max_rows_per_second: %d}
indexes:
  brands: {table: brands}
  items: {table: items, columns: [name], include: {brand: {table: brands, join: {id: brand_id}, columns: [name]}}}`
		oracle = "SELECT i.id, JSON_OBJECT('name', i.name, 'brand', JSON_OBJECT('name', b.name)) FROM items i JOIN brands b ON b.id = brand_id"
	)
	r := rig.New(t, rig.Setup{})
	r.CreateItems(items)
	r.Exec(`CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(20)); INSERT INTO brands VALUES (1, 'before'), (2, 'other');
		ALTER TABLE items ADD brand_id INT NOT NULL DEFAULT 1, ADD KEY (brand_id);
		UPDATE items SET brand_id = 2, updated_at = updated_at WHERE id = 1`)
	r.Configuref(config, 0)
	r.Tidemark("run", "--once")

	queries := func(pattern string) int { return len(r.MySQLProxy.Queries(regexp.MustCompile(pattern))) }
	batches := queries("tidemark:read.* FROM \\S+`items` .* BETWEEN")
	includes := queries("tidemark:read \\*/ `brands`.`id`, `brands`.`name` FROM \\S+ AS `brands` WHERE .* IN \\(")
	// MariaDB's fence takes snapshots of its own.
	views := queries("WITH CONSISTENT SNAPSHOT")
	if batches == 0 || batches > items/20 || includes != batches || views < batches || views > batches && r.ServerIs("mysql") {
		r.Failf("%d documents took %d batches, %d queries of the include and %d snapshots", items, batches, includes, views)
	}

	// At this rate the job outlasts the steps up to the kill.
	r.Configuref(config, 40)
	d := r.Start("run")
	r.Exec("UPDATE brands SET name = 'after' WHERE id = 1")
	r.UntilStatus(func(status product.Status) error {
		job, err := status.OnlyJob("fanout")
		if err == nil && job.Rows == 0 {
			err = fmt.Errorf("the fan-out is %s with no row saved", job.State)
		}
		return err
	})
	r.Exec("UPDATE items SET name = 'live' WHERE id = 1")
	r.UntilDocument("items", "1", `{"name": "live", "brand": {"name": "other"}}`)
	r.UntilDocument("brands", "1", `{"id": 1, "name": "after"}`)
	var streams int
	r.Must(r.DB.QueryRowContext(r.Ctx, "SELECT COUNT(*) FROM information_schema.processlist WHERE user = ? AND command LIKE 'Binlog Dump%'",
		r.ID).Scan(&streams))
	if streams != 1 {
		r.Failf("two indexes use %d binlog connections, want 1", streams)
	}
	d.MustKill()
	interrupted, err := r.Status().OnlyJob("fanout")
	r.Must(err)
	if interrupted.State != "running" {
		r.Failf("the fan-out was %s at the kill, want running", interrupted.State)
	}

	r.Configuref(config, 0)
	r.Start("run")
	r.Wait()
	r.Equal("items", oracle)
	job, err := r.Status().OnlyJob("fanout")
	r.Must(err)
	if job.Rows != items-1 {
		r.Failf("the fan-out refreshed %d documents, want %d", job.Rows, items-1)
	}
	if history := r.Writes("items")["2"]; len(history) != 2 {
		r.Failf("a document from before the saved cursor was written %d times, want once by the snapshot and once by the fan-out", len(history))
	}
}
