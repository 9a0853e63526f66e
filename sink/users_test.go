package sink

import (
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func TestOnlyOthersSearchesAreCounted(t *testing.T) {
	r := newRig(t)
	index := r.index(`{"number_of_shards":2}`, "")
	r.fill(index, 10)
	count := func() int64 {
		t.Helper()
		n, err := r.Cluster.CountSearches(r.ctx, []string{index})
		must(t, err)
		return n
	}
	_, err := r.listAll(index, model.Filter{}, 3)
	must(t, err)
	before := count()

	_, err = r.listAll(index, model.Filter{}, 3)
	must(t, err)
	must(t, r.Cluster.Probe(r.ctx, index))
	must(t, r.Cluster.Probe(r.ctx, index)) // from the request cache
	equal(t, count(), before)

	r.http("GET", "/"+index+"/_search", "")
	equal(t, count(), before+2)
}
