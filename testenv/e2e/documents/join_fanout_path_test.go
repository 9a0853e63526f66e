package documents

import (
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

// The new key makes the path from tax lead through shop, where the stored values were those of items.kind.
func TestOpenFanOutSurvivesAChangeOfItsPath(t *testing.T) {
	t.Parallel()
	const (
		from   = " FROM items i JOIN shop s ON s.id = i.shop_id JOIN tax x ON x.kind = i.kind AND x.country = s.country"
		config = "scan: {page_size: 100, max_rows_per_second: %d}\nindexes:\n  items:\n    select: SELECT i.id, x.rate" + from
	)
	r := rig.New(t, rig.Setup{})
	r.CreateItems(2100)
	r.Exec(`ALTER TABLE items ADD shop_id INT NOT NULL DEFAULT 1, ADD kind INT NOT NULL DEFAULT 7, ADD KEY (shop_id), ADD KEY (kind);
		CREATE TABLE shop (id INT PRIMARY KEY, country INT NOT NULL); INSERT INTO shop VALUES (1, 49);
		CREATE TABLE tax (kind INT, country INT, rate INT, PRIMARY KEY (kind, country)); INSERT INTO tax VALUES (7, 49, 19)`)
	r.Configuref(config, 0)
	r.Tidemark("run", "--once")

	// At this rate the job outlasts the steps up to the stop.
	r.Configuref(config, 40)
	d := r.Start("run")
	r.Exec("UPDATE tax SET rate = 16")
	r.UntilStatus(func(status product.Status) error {
		job, err := status.OnlyJob("fanout")
		if err == nil && job.Rows == 0 {
			err = fmt.Errorf("the fan-out is %s with no row saved", job.State)
		}
		return err
	})
	d.MustStop()

	r.Exec("ALTER TABLE shop ADD UNIQUE (country)")
	r.Configuref(config, 0)
	r.Tidemark("run", "--once")
	r.Equal("items", "SELECT i.id, JSON_OBJECT('id', i.id, 'rate', x.rate)"+from)
}
