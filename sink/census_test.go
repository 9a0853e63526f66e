package sink

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func TestACensusCountsWhatFetchesFindBelowItsEnd(t *testing.T) {
	r := newRig(t)
	index := r.index(`{"number_of_shards":3,"refresh_interval":-1}`, `{"properties":{"parts":{"type":"nested"}}}`)
	ids := r.fill(index, 90)
	r.store(put(index, ids[0], 16, `{"parts":[{},{}]}`), del(index, ids[1], 16))
	for i := range 60 {
		ids = append(ids, fmt.Sprint("later", i))
		r.store(put(index, ids[len(ids)-1], 8, `{}`))
	}
	census, err := r.Cluster.TakeCensus(r.ctx, index, 7)
	must(t, err)
	if census.End < 35 {
		t.Fatalf("only the numbers below %d were counted", census.End)
	}

	stored, err := r.Cluster.Fetch(r.ctx, index, ids, model.FetchOptions{WithoutBodies: true})
	must(t, err)
	found := make([]int64, len(census.Documents))
	var needed []string
	for i, document := range stored {
		if document.Body != nil && document.Sequence < census.End {
			found[document.Sequence/census.Width]++
		}
		if document.Body != nil && (document.Sequence/7 == 1 || document.Sequence >= 28) {
			needed = append(needed, ids[i])
		}
	}
	equal(t, census.Documents, found)

	listed, err := r.listAll(index, model.Filter{Unneeded: []model.SequenceRange{{From: 0, To: 7}, {From: 14, To: 28}}}, 4)
	must(t, err)
	slices.Sort(needed)
	equal(t, listed, needed)
}

func TestACensusCountsOnlyWhatEveryCopyHas(t *testing.T) {
	primary := func(node string, highest, replicated int) string {
		return fmt.Sprintf(`{"routing":{"primary":true,"node":%q},"seq_no":{"max_seq_no":%d,"global_checkpoint":%d}}`, node, highest, replicated)
	}
	for problem, answers := range map[string][]string{
		"":               {primary("a", 30, 24), primary("a", 32, 31), primary("a", 40, 32)},
		"lag":            {primary("a", 30, 24), primary("a", 32, 31)},
		"has moved":      {primary("a", 30, 24), primary("b", 30, 30)},
		"down or moving": {`{"routing":{"primary":false},"seq_no":{}}`},
	} {
		client := fake(t, func(path, _ string) (int, string) {
			switch {
			case strings.Contains(path, "_settings"):
				return http.StatusOK, `{"i":{"settings":{"index.number_of_shards":"2"}}}`
			case strings.Contains(path, "_stats"):
				answer := answers[0]
				answers = answers[min(1, len(answers)-1):]
				return http.StatusOK, `{"indices":{"i":{"shards":{"0":[` + primary("a", 50, 50) + `],"1":[` + answer + `]}}}}`
			}
			return http.StatusOK, `{"_shards":{"total":2,"successful":2},"aggregations":{"ranges":{"buckets":[{"key":20.0,"doc_count":9}]}}}`
		})
		census, err := client.Cluster.TakeCensus(t.Context(), "i", 10)
		if problem == "" {
			must(t, err)
			equal(t, census, model.Census{End: 25, Width: 10, Documents: []int64{0, 0, 9}})
		} else {
			contains(t, fmt.Sprint(err), problem)
			equal(t, census, model.Census{})
		}
	}
}
