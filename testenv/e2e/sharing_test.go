package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/testenv/internal/search"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

func TestWaitingFanOutsMerge(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		const documents, tags = 5000, 8
		r.createItems(documents)
		r.exec(`CREATE TABLE tags (id INT PRIMARY KEY, name VARCHAR(9)); INSERT INTO tags SELECT id, 'old' FROM items WHERE id <= 8;
			CREATE TABLE item_tags (item_id INT, tag_id INT, PRIMARY KEY (item_id, tag_id), KEY (tag_id));
			INSERT INTO item_tags SELECT items.id, tags.id FROM items, tags`)
		r.configure(`indexes: {items: {table: items, columns: [id], include: {tags: {
			table: tags, through: {table: item_tags, join: {item_id: id}}, join: {id: tag_id}, many: true, columns: [name]}}}}`)
		r.start("run")
		r.wait()
		before := len(r.searchProxy.Writes())
		renames := ""
		for tag := range tags {
			renames += fmt.Sprintf("UPDATE tags SET name = 'new' WHERE id = %d; DO SLEEP(0.15);", tag+1)
		}
		r.exec(renames)
		r.wait()
		r.equal("items", `SELECT item_id, JSON_OBJECT('id', item_id, 'tags', JSON_ARRAYAGG(JSON_OBJECT('name', name)))
			FROM item_tags JOIN tags ON id = tag_id GROUP BY item_id`)
		if times := float64(len(r.searchProxy.Writes())-before) / documents; times > 2.5 {
			r.failf("the index was rewritten %.1f times over", times)
		} else {
			r.Logf("the index was rewritten %.1f times over", times)
		}
	})
}

func TestConcurrentWaitsShareABarrier(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		const waits = 100
		r.createItems(waits)
		r.configure(anyPort + itemsIndex)
		site := search.Client{URL: r.start("run").site()}
		r.wait()
		// While a write is held, the waits pile up.
		held := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold})
		before := r.searchProxy.Requests()
		var callers errgroup.Group
		for id := 1; id <= waits; id++ {
			r.exec(fmt.Sprintf("UPDATE items SET name = 'new' WHERE id = %d", id))
			callers.Go(func() error {
				if status, body, err := site.Do(r.ctx, "GET", "/v1/wait", nil); err != nil || status != http.StatusOK {
					return fmt.Errorf("a wait gave status %d, %s: %w", status, body, err)
				}
				hits, err := r.engine.Search(r.ctx, r.alias("items"), fmt.Sprintf(`{"query": {"bool": {"filter": [{"term": {"id": %d}}, {"match": {"name": "new"}}]}}}`, id))
				if err == nil && len(hits) != 1 {
					err = fmt.Errorf("item %d is not searchable after its wait", id)
				}
				return err
			})
		}
		held.Release()
		r.must(callers.Wait())
		each := float64(r.searchProxy.Requests()-before) / waits
		r.Logf("%.1f requests to the cluster for each wait", each)
		if each > 8 {
			r.failf("want at most 8")
		}
	})
}
