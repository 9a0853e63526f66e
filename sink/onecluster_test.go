package sink

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

// otherNode names its cluster as info does, and fails the test if it is asked anything else.
func otherNode(t *testing.T, info *atomic.Pointer[string]) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/_cluster/state/version" {
			t.Errorf("the other cluster got %s %s", r.Method, r.URL)
		}
		fmt.Fprint(w, *info.Load())
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestNodesOfTwoClustersAreRefused(t *testing.T) {
	r := newRig(t)
	var info atomic.Pointer[string]
	other := otherNode(t, &info)
	for answer, want := range map[string]string{`{"cluster_uuid": "elsewhere"}`: "in cluster elsewhere", `{}`: "does not say which cluster"} {
		info.Store(&answer)
		findings := checkAlias(t, newClient(t, Options{Name: r.pipeline.Name, URLs: []string{r.url, other}}), r.alias)
		equal(t, troubles(t, findings), "error elasticsearch.url")
		equal(t, findings[0].Tolerated, false)
		contains(t, findings[0].Seen, other, want)
	}
	equal(t, troubles(t, checkAlias(t, newClient(t, Options{Name: r.pipeline.Name, URLs: []string{r.url, r.url + "/"}}), r.alias)), "")
}

func TestNodeThatJoinsAnotherClusterLaterGetsNoRequest(t *testing.T) {
	r := newRig(t)
	var info atomic.Pointer[string]
	info.Store(new(`{"cluster_uuid": "_na_"}`))
	c := newClient(t, Options{Name: r.pipeline.Name, URLs: []string{r.url, otherNode(t, &info)}})
	must(t, c.engine.SurveyNodes(r.ctx))
	info.Store(new(`{"cluster_uuid": "elsewhere"}`))
	misconfigured(t, c.engine.SurveyNodes(r.ctx), "elasticsearch.url", "in cluster elsewhere")
	for range 2 {
		misconfigured(t, c.Store.State().Save(r.ctx, model.State{}, model.Stamp{}), "elasticsearch.url", "in cluster elsewhere")
	}
}

func TestMoreIndexesThanOnePathHolds(t *testing.T) {
	r := newRig(t)
	index := r.index(`{"blocks.write": true}`, "")
	many := slices.Repeat([]string{index}, 200)
	must(t, r.Cluster.Refresh(r.ctx, many))
	blocks, err := r.Cluster.Blocks(r.ctx, many)
	must(t, err)
	contains(t, blocks[index].Cause, "index.blocks.write")
}
