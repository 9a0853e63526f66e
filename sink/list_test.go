package sink

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func (r *rig) fill(index string, n int) (ids []string) {
	r.t.Helper()
	var events []model.Event
	for i := range n {
		ids = append(ids, fmt.Sprintf("%04d", i))
		events = append(events, put(index, ids[i], 8, `{}`))
	}
	r.store(events...)
	return ids
}

func TestListGivesEachIDOnce(t *testing.T) {
	r := newRig(t)
	index := r.index(`{"number_of_shards":3,"max_result_window":20}`, "")
	want := r.fill(index, 60)
	// Rewriting one document leaves a long gap in its shard's sequence numbers.
	r.store(slices.Repeat([]model.Event{put(index, want[7], 8, `{}`)}, 700)...)
	for _, limit := range []int{1, 7, 2000} {
		ids, err := r.listAll(index, model.Filter{}, limit)
		must(t, err)
		equal(t, ids, want)
	}
}

func TestListDoesNotChaseItsOwnWrites(t *testing.T) {
	r := newRig(t)
	index := r.index("", "")
	want := r.fill(index, 20)
	var listed []string
	for cursor := (model.ListCursor{}); !cursor.Done && len(listed) <= len(want); {
		ids, next, err := r.Cluster.List(r.ctx, index, model.Filter{}, cursor, 5)
		must(t, err)
		for _, id := range ids {
			r.store(put(index, id, 16, `{}`))
		}
		listed, cursor = append(listed, ids...), next
	}
	slices.Sort(listed)
	equal(t, listed, want)
}

func TestKeySearchFindsOrSaysThatItCannot(t *testing.T) {
	r := newRig(t)
	index := r.index(`{"max_terms_count":2}`, `{"dynamic":false,"properties":{
		"id":{"type":"long"}, "code":{"type":"keyword"},
		"brand":{"properties":{"id":{"type":"long"}}},
		"a":{"type":"nested","properties":{"b":{"properties":{"c":{"type":"nested","properties":{"id":{"type":"integer"}}}}}}},
		"off":{"enabled":false}, "hidden":{"type":"long","index":false}, "rounded":{"type":"float"}, "words":{"type":"text"},
		"cut":{"type":"keyword","ignore_above":3}, "lax":{"type":"short","ignore_malformed":true}}}`)
	for _, n := range []string{"1", "2", "3"} {
		r.store(put(index, n, 8, strings.ReplaceAll(`{"id":N,"code":N,"brand":{"id":N},"a":[{"b":{"c":[{"id":0},{"id":N}]}}]}`, "N", n)))
	}
	find := func(path string, values ...string) ([]string, error) {
		return r.listAll(index, model.Filter{KeySearch: &model.KeySearch{Field: strings.Split(path, "."), Values: values}}, 1)
	}
	for _, path := range []string{"id", "code", "brand.id", "a.b.c.id"} {
		ids, err := find(path, "1", "8", "9", "3")
		must(t, err)
		equal(t, ids, []string{"1", "3"})
	}
	ids, err := find("id")
	must(t, err)
	equal(t, ids, nil)
	for _, path := range []string{"absent", "brand", "brand.absent", "off.id", "hidden", "rounded", "words", "cut", "lax"} {
		if _, err := find(path, "1"); !errors.Is(err, model.ErrNotSearchable) {
			t.Errorf("%s: got %v, want ErrNotSearchable", path, err)
		}
	}
}

func TestPartialReadsAreErrors(t *testing.T) {
	for _, reply := range []string{
		`{}`,
		`{"timed_out":true,"_shards":{"total":1,"successful":1}}`,
		`{"_shards":{"total":1,"successful":0}}`,
		`{"_shards":{"total":2,"successful":1,"failed":1,"failures":[{"reason":{"type":"x"}}]}}`,
		`{"_shards":{"total":1,"successful":1},"hits":{"hits":[{"_id":"1"}]}}`,
	} {
		c := fake(t, func(path, _ string) (int, string) {
			if strings.Contains(path, "/_settings") {
				return 200, `{"i":{"settings":{"index.number_of_shards":"1"}}}`
			}
			return 200, reply
		})
		from := model.ListCursor{Sequence: 5}
		_, cursor, err := c.Cluster.List(t.Context(), "i", model.Filter{}, from, 1)
		temporary(t, err)
		equal(t, cursor, from)
		_, err = c.Store.CountFailures(t.Context())
		temporary(t, err)
	}
	for _, reply := range []string{`{}`, `{"docs":[{"_id":"1"}]}`, `{"docs":[{"_id":"2","found":false}]}`, `{"docs":[{"_id":"1","found":true}]}`} {
		_, err := fake(t, always(200, reply)).Cluster.Fetch(t.Context(), "i", []string{"1"}, model.FetchOptions{})
		temporary(t, err)
	}
	half := fake(t, func(path, _ string) (int, string) {
		if strings.Contains(path, "/_settings") {
			return 200, `{}`
		}
		return 200, `{"count":5,"_shards":{"total":2,"successful":1,"failed":1}}`
	})
	_, err := half.Cluster.Count(t.Context(), "i")
	temporary(t, err)
	temporary(t, half.Cluster.Refresh(t.Context(), []string{"i"}))
}
