package apply

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

// uniformCluster has the same body for every id, and counts the documents that it is asked for.
type uniformCluster struct {
	model.Cluster
	body    string
	err     error
	fetched int
}

func (*uniformCluster) Storage(context.Context, string) (model.Storage, error) {
	return model.Storage{}, nil
}

func (c *uniformCluster) Fetch(_ context.Context, _ string, ids []string, _ model.FetchOptions) (stored []model.Stored, _ error) {
	c.fetched += len(ids)
	for range ids {
		stored = append(stored, model.Stored{Body: []byte(c.body), Version: 8})
	}
	return stored, c.err
}

func TestComparingGoesOnOnlyWhileItPays(t *testing.T) {
	const batchSize = 1000
	cluster, g := &uniformCluster{}, model.Generation{Alias: "items", Number: 1}
	s := newSparer(Config{Cluster: cluster, Counters: &Counters{}, Recent: &RecentWrites{}, Log: slog.New(slog.DiscardHandler)})
	f, ids := newFilter([]model.Generation{g}, nil, model.TransportState{}, ""), 0
	offer := func() (written, fetched int) {
		b, before := &batch{}, cluster.fetched
		for range batchSize {
			ids++
			b.pending = append(b.pending, model.Event{Op: model.Put, Index: g.Index(), ID: strconv.Itoa(ids), Body: []byte("{}"), Origin: model.Origin{Sparing: model.SpareAny}})
		}
		s.spare(t.Context(), b, f, func(model.Event) bool { return false })
		return len(b.pending), cluster.fetched - before
	}
	cluster.body = `{"other":1}`
	offer()
	if written, fetched := offer(); written != batchSize || fetched > batchSize/fetchCost+1 {
		t.Errorf("where all differ, %d are written and %d fetched", written, fetched)
	}
	cluster.body = "{}"
	if written, _ := offer(); written != 0 {
		t.Errorf("once none differ, %d are written", written)
	}
	cluster.err = errors.New("no such index")
	if written, _ := offer(); written != batchSize {
		t.Errorf("when the index cannot be asked, %d are written", written)
	}
}

func TestRecentWritesAreBounded(t *testing.T) {
	const total = 5*rememberedWrites + 1
	var recent RecentWrites
	for key := range uint64(total) {
		recent.note(key, lastWrite{})
	}
	_, kept := recent.find(total - rememberedWrites)
	if held := len(recent.newer) + len(recent.older); !kept || held > 2*rememberedWrites {
		t.Errorf("%d writes are held, and a recent one is kept: %v", held, kept)
	}
}
