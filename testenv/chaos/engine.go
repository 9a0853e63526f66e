package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/poll"
	"github.com/tidemark/tidemark/testenv/internal/search"
)

// engine is the shared search server, or a cluster of two data nodes and a third that holds no data.
// Any of the three can be master, so the other two elect one when it dies.
type engine struct {
	nodes []*testenv.Search // none of the shared server
	// data has a client for each data node, which prefers that node's copies.
	data []search.Client

	// busy is held by the fault that has a node down.
	busy sync.Mutex
	// ending is held while a node ends, and shared by the requests that are held back.
	ending sync.RWMutex
	// outages rises as a node goes down and again when its shards are back.
	outages atomic.Int64
}

func (e *engine) share(ctx context.Context) error {
	shared, err := testenv.SharedSearch(ctx)
	if err == nil {
		e.data = []search.Client{{URL: shared.URL()}}
	}
	return err
}

func (e *engine) start(ctx context.Context) (err error) {
	node := func(roles string) testenv.SearchOptions {
		return testenv.SearchOptions{Settings: map[string]string{
			"node.roles": roles,
			"cluster.routing.allocation.node_concurrent_recoveries": "8",
			"cluster.routing.rebalance.enable":                      "none",
		}}
	}
	if e.nodes, err = testenv.StartSearchCluster(ctx, node("master,data,ingest"), node("master,data,ingest"), node("master")); err != nil {
		return err
	}
	for _, n := range e.nodes[:2] {
		e.data = append(e.data, search.Client{URL: n.URL(), Local: true})
	}
	return e.awaitGreen(ctx)
}

func (e *engine) Close() (err error) {
	for _, n := range e.nodes {
		err = errors.Join(err, n.Close())
	}
	return err
}

// ask sends a request to the first data node that takes it.
func (e *engine) ask(ctx context.Context, method, path string) (answer []byte, err error) {
	err = poll.Until(ctx, func() (err error) {
		for _, node := range e.data {
			var status int
			if status, answer, err = node.Do(ctx, method, path, nil); err == nil && status == http.StatusOK {
				return nil
			}
			err = errors.Join(err, fmt.Errorf("%s %s: status %d: %.300s", method, path, status, answer))
		}
		return err
	})
	return answer, err
}

func (e *engine) awaitGreen(ctx context.Context) error {
	_, err := e.ask(ctx, http.MethodGet, fmt.Sprintf("/_cluster/health?wait_for_status=green&wait_for_nodes=%d&timeout=5s", len(e.nodes)))
	return err
}

func (*engine) anyDataNode(_ context.Context, d dice) (int, error) { return d.IntN(2), nil }

func (e *engine) master(ctx context.Context, _ dice) (int, error) {
	name, err := e.ask(ctx, http.MethodGet, "/_cat/master?h=node")
	at := slices.Index([]string{"node-1", "node-2", "node-3"}, strings.TrimSpace(string(name)))
	if err == nil && at < 0 {
		err = fmt.Errorf("the master is %q", name)
	}
	return at, err
}

// restartEngine returns once each shard has both copies again, so the next fault cannot take the only one.
func restartEngine(choose func(*engine, context.Context, dice) (int, error), end func(server) error) injector {
	return func(w *world, ctx context.Context, d dice) error {
		e := w.engine
		e.busy.Lock()
		defer e.busy.Unlock()
		at, err := choose(e, ctx, d)
		if err != nil {
			return err
		}
		e.ending.Lock()
		w.note("victim: node-%d", at+1)
		e.outages.Add(1)
		defer e.outages.Add(1)
		err = end(e.nodes[at])
		e.ending.Unlock()
		if err != nil {
			return err
		}
		if err := e.nodes[at].Start(ctx); err != nil {
			return err
		}
		return e.awaitGreen(ctx)
	}
}
