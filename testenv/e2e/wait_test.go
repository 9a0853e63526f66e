package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/search"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

func TestWaitGivesReadYourWrites(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	r.createItems(10)
	// The index never refreshes by itself.
	r.configure(`indexes: {items: {table: items, exclude: [updated_at], settings: {refresh_interval: -1}}}
http: {listen: "127.0.0.1:0"}`)
	r.answers(1, "not synced within 1s: .*(lead|Elasticsearch)", "wait", "--timeout", "1s")
	r.answers(2, "not a duration", "wait", "--timeout", "soon")
	r.answers(2, `there is no index "nope"`, "wait", "nope")

	leader := r.start("run")
	r.wait()
	get := func(want int, query string) {
		r.Helper()
		status, body, err := search.Client{URL: leader.site()}.Do(r.ctx, "GET", "/v1/wait?"+query, nil)
		if err != nil || status != want {
			r.failf("GET /v1/wait?%s: status %d, want %d: %s (error: %v)", query, status, want, body, err)
		}
	}
	for id := 1; id <= 5; id++ {
		r.exec(fmt.Sprintf("UPDATE items SET name = 'new %d' WHERE id = 10; DELETE FROM items WHERE id = %[1]d", id))
		get(200, "timeout=1m&index="+r.alias("items"))
		r.equal("items", itemsOracle)
	}
	get(400, "timeout=soon")
	get(400, "index=nope")

	held := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold})
	r.exec("UPDATE items SET name = 'held'")
	get(504, "timeout=300ms")
	r.answers(1, "not synced within 300ms", "wait", "--timeout", "300ms")
	held.Release()
	r.wait()
	r.equal("items", itemsOracle)

	r.trapBulk(searchproxy.Rule{Action: searchproxy.FailItems, Status: 400, ID: "10"})
	r.exec("UPDATE items SET name = 'refused'")
	get(409, "timeout=1m")
	r.answers(3, "failed documents remain: 1", "wait")
}

// untilWaitIsAsked returns once some process is waiting for the leader's barrier.
func (r *rig) untilWaitIsAsked() {
	r.Helper()
	r.until(func() error {
		_, inbox, err := r.engine.Do(r.ctx, "GET", "/"+r.pipeline()+"/_source/inbox", nil)
		if err == nil && !strings.Contains(string(inbox), "wait") {
			err = errors.New("no wait is in the inbox: " + string(inbox))
		}
		return err
	})
}
