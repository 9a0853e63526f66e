package sink

import (
	"errors"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func TestFetchesCanBeBounded(t *testing.T) {
	r := newRig(t)
	index := r.index("", "", field("d", model.FieldNumber))
	body := `{"d":1` + strings.Repeat(" ", 10_000) + `}`
	r.store(put(index, "a", 8, body), put(index, "b", 9, body))
	ids := []string{"a", "absent", "b"}

	stored, err := r.Cluster.Fetch(r.ctx, index, ids, model.FetchOptions{WithoutBodies: true})
	must(t, err)
	equal(t, stored, []model.Stored{{Body: []byte("{}"), Version: 8}, {}, {Body: []byte("{}"), Version: 9, Sequence: 1}})

	stored, err = r.Cluster.Fetch(r.ctx, index, ids, model.FetchOptions{MaxBytes: 25_000})
	must(t, err)
	equal(t, stored, []model.Stored{{Body: []byte(body), Version: 8}, {}, {Body: []byte(body), Version: 9, Sequence: 1}})

	_, err = r.Cluster.Fetch(r.ctx, index, ids, model.FetchOptions{MaxBytes: 15_000})
	equal(t, errors.Is(err, model.ErrBatchTooLarge), true)
}
