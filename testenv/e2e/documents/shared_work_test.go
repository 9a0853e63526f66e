package documents

import (
	"fmt"
	"net/http"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/search"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

func TestWaitingFanOutsMerge(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		const documents, tags = 5000, 8
		r.CreateItems(documents)
		r.Exec(`CREATE TABLE tags (id INT PRIMARY KEY, name VARCHAR(9)); INSERT INTO tags SELECT id, 'old' FROM items WHERE id <= 8;
			CREATE TABLE item_tags (item_id INT, tag_id INT, PRIMARY KEY (item_id, tag_id), KEY (tag_id));
			INSERT INTO item_tags SELECT items.id, tags.id FROM items, tags`)
		r.Configure(`indexes: {items: {table: items, columns: [id], include: {tags: {
			table: tags, through: {table: item_tags, join: {item_id: id}}, join: {id: tag_id}, many: true, columns: [name]}}}}`)
		r.Start("run")
		r.Wait()
		before := len(r.SearchProxy.Writes())
		renames := ""
		for tag := range tags {
			renames += fmt.Sprintf("UPDATE tags SET name = 'new' WHERE id = %d; DO SLEEP(0.15);", tag+1)
		}
		r.Exec(renames)
		r.Wait()
		r.Equal("items", `SELECT item_id, JSON_OBJECT('id', item_id, 'tags', JSON_ARRAYAGG(JSON_OBJECT('name', name)))
			FROM item_tags JOIN tags ON id = tag_id GROUP BY item_id`)
		if times := float64(len(r.SearchProxy.Writes())-before) / documents; times > 2.5 {
			r.Failf("the index was rewritten %.1f times over", times)
		} else {
			r.Logf("the index was rewritten %.1f times over", times)
		}
	})
}

func TestConcurrentWaitsShareABarrier(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		const waits = 100
		r.CreateItems(waits)
		r.Configure(rig.AnyPort + rig.ItemsIndex)
		site := search.Client{URL: r.Start("run").Site()}
		r.Wait()
		// While a write is held, the waits pile up.
		held := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold})
		before := r.SearchProxy.Requests()
		var callers errgroup.Group
		for id := 1; id <= waits; id++ {
			r.Exec(fmt.Sprintf("UPDATE items SET name = 'new' WHERE id = %d", id))
			callers.Go(func() error {
				if status, body, err := site.Do(r.Ctx, "GET", "/v1/wait", nil); err != nil || status != http.StatusOK {
					return fmt.Errorf("a wait gave status %d, %s: %w", status, body, err)
				}
				hits, err := r.Engine.Search(r.Ctx, r.Alias("items"), fmt.Sprintf(`{"query": {"bool": {"filter": [{"term": {"id": %d}}, {"match": {"name": "new"}}]}}}`, id))
				if err == nil && len(hits) != 1 {
					err = fmt.Errorf("item %d is not searchable after its wait", id)
				}
				return err
			})
		}
		held.Release()
		r.Must(callers.Wait())
		each := float64(r.SearchProxy.Requests()-before) / waits
		r.Logf("%.1f requests to the cluster for each wait", each)
		if each > 8 {
			r.Failf("want at most 8")
		}
	})
}
