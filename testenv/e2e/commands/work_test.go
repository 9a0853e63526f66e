package commands

import (
	"encoding/json"
	"fmt"
	"maps"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestWorkIsCountedByTable(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		r.Exec(`CREATE TABLE items_1 (id INT PRIMARY KEY); CREATE TABLE items_2 LIKE items_1;
			CREATE TABLE stock_1 (id INT PRIMARY KEY, item_id INT, qty INT, note INT, KEY (item_id)); CREATE TABLE stock_2 LIKE stock_1;
			INSERT INTO items_1 VALUES (1); INSERT INTO items_2 VALUES (2), (3);
			INSERT INTO stock_1 VALUES (1, 1, 5, 0); INSERT INTO stock_2 VALUES (2, 2, 5, 0), (3, 3, 5, 0)`)
		r.Configure(rig.AnyPort + `indexes: {items: {tables: '` + r.ID + `\.items_(?<n>\d)', id: "{n}:{id}",
			select: "SELECT i.id, SUM(s.qty) > 0 AS available FROM items_{n} i JOIN stock_{n} s ON s.item_id = i.id GROUP BY i.id"}}`)
		var writer *rig.Daemon
		if r.Broker == "" {
			writer = r.Start("run")
		} else {
			r.Start("run", "--role", "capture")
			writer = r.Start("run", "--role", "sink")
		}
		r.Wait()
		r.Exec("BEGIN; UPDATE stock_1 SET qty = 4; UPDATE stock_2 SET qty = 3 - id; UPDATE stock_2 SET note = 1; COMMIT")
		r.Wait()

		type counts struct{ Changes, Ignored, Read, Written, Spared int }
		r.Until(func() error {
			var status struct {
				Indexes map[string]struct{ Work map[string]counts }
			}
			r.Must(json.Unmarshal([]byte(r.Tidemark("status", "--json").Stdout), &status))
			got := status.Indexes[r.Alias("items")].Work
			read := max(3, got[r.ID+".stock_1"].Read) // a slow fence repeats a read
			want := map[string]counts{r.ID + ".stock_1": {Changes: 5, Ignored: 2, Read: read, Written: 1, Spared: read - 1}}
			if !maps.Equal(got, want) {
				return fmt.Errorf("the work is %+v, want %+v", got, want)
			}
			return nil
		})
		writer.UntilMetric(`table_documents_total{step="written",table="`+r.ID+`.stock_1`, 1, 1)
	})
}
