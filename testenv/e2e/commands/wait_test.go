package commands

import (
	"errors"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/search"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

func TestWaitGivesReadYourWrites(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(10)
	// The index never refreshes by itself.
	r.Configure(`indexes: {items: {table: items, exclude: [updated_at], settings: {refresh_interval: -1}}}
http: {listen: "127.0.0.1:0"}`)
	r.Answers(1, "not synced within 1s: .*(lead|Elasticsearch)", "wait", "--timeout", "1s")
	r.Answers(2, "not a duration", "wait", "--timeout", "soon")
	r.Answers(2, `there is no index "nope"`, "wait", "nope")

	leader := r.Start("run")
	r.Wait()
	ask := func(want int, query string) error {
		status, body, err := search.Client{URL: leader.Site()}.Do(r.Ctx, "GET", "/v1/wait?"+query, nil)
		if err != nil || status != want {
			return errors.Join(fmt.Errorf("GET /v1/wait?%s: status %d, want %d: %s", query, status, want, body), err)
		}
		return nil
	}
	get := func(want int, query string) {
		r.Helper()
		r.Must(ask(want, query))
	}
	for id := 1; id <= 5; id++ {
		r.Exec(fmt.Sprintf("UPDATE items SET name = 'new %d' WHERE id = 10; DELETE FROM items WHERE id = %[1]d", id))
		get(200, "timeout=1m&index="+r.Alias("items"))
		r.Equal("items", rig.ItemsOracle)
	}
	get(400, "timeout=soon")
	get(400, "index=nope")

	held := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold})
	r.Exec("UPDATE items SET name = 'held'")
	get(504, "timeout=300ms")
	r.Answers(1, "not synced within 300ms", "wait", "--timeout", "300ms")
	held.Release()
	r.Wait()
	r.Equal("items", rig.ItemsOracle)

	r.TrapBulk(searchproxy.Rule{Action: searchproxy.FailItems, Status: 400, ID: "10"})
	r.Exec("UPDATE items SET name = 'refused'")
	get(409, "timeout=1m")
	// These share their barriers, but not their answers.
	var waits errgroup.Group
	for i := range 20 {
		ids, want := "&id=8&id=9", 200
		if i%2 == 0 {
			ids, want = "&id=9&id=10", 409
		}
		waits.Go(func() error { return ask(want, "index="+r.Alias("items")+ids) })
	}
	r.Must(waits.Wait())
	r.Answers(3, "failed documents remain: 1", "wait")
}
