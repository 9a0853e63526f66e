package apply

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/inbox"
	"github.com/tidemark/tidemark/watermark"
)

func TestLatestOnlyWhereFirstAndLastVersionsAreEqual(t *testing.T) {
	// Two delegates count apart, and a batch that is published again repeats its version.
	events := []model.Event{{Op: model.Put, ID: "a", Version: 8}, {Op: model.Delete, ID: "a", Version: 16}, {Op: model.Put, ID: "b", Version: 8}}
	if got := latestOnly(events); !reflect.DeepEqual(got, events[1:]) {
		t.Errorf("got %+v, want %+v", got, events[1:])
	}
}

// reports is a store that counts the saves of its inbox.
type reports struct {
	model.Store
	epoch watermark.Epoch
	count int
}

func (r *reports) State() model.Record[model.State] {
	return fixedRecord[model.State]{value: model.State{Epoch: r.epoch}}
}

func (r *reports) Inbox() model.Record[model.Inbox] { return fixedRecord[model.Inbox]{saves: &r.count} }

// fixedRecord keeps its value, and counts the saves.
type fixedRecord[T any] struct {
	value T
	saves *int
}

func (r fixedRecord[T]) Load(context.Context) (T, model.Stamp, error) {
	return r.value, model.Stamp{Term: 1}, nil
}

func (r fixedRecord[T]) Save(context.Context, T, model.Stamp) error {
	*r.saves++
	return nil
}

func TestOnlyARepeatOrASuccessorExplainsALostWrite(t *testing.T) {
	const epoch watermark.Epoch = 100
	early, last := epoch.First()+8, (epoch+1).First()-8
	for name, c := range map[string]struct {
		version, overtaken, current watermark.Version
		reported                    watermark.Epoch
		owner                       error
		want                        int
	}{
		"a few edits":                {version: early, current: early + 3, want: 1},
		"edits in whole strides":     {version: early, current: early + 800, want: 1},
		"edits into the next epoch":  {version: last, current: last + 800, want: 1},
		"a repeat":                   {version: early, overtaken: early + 16, current: early + 8},
		"edits after a repeat":       {version: early, overtaken: early + 16, current: early + 24, want: 1},
		"a later leader":             {version: early, current: (epoch + 5).First() + 8},
		"a later sink":               {version: early, current: early + 8, owner: model.ErrDeposed},
		"a reconcile is to come":     {version: early, current: early + 8, reported: epoch + 1},
		"a report in the same epoch": {version: early, current: early + 8, reported: epoch, want: 1},
	} {
		store := &reports{epoch: epoch + 10}
		sink := Sink{config: Config{Store: store, Inbox: inbox.New(store, slog.New(slog.DiscardHandler))}, reported: c.reported}
		err := sink.reportForeignVersions(t.Context(), []model.Event{{Version: c.version, Overtaken: c.overtaken}},
			[]model.Rejection{{Verdict: model.Superseded, Current: c.current}}, func(context.Context) error { return c.owner })
		if store.count != c.want || !errors.Is(err, c.owner) {
			t.Errorf("%s: %d reports and %v, want %d and %v", name, store.count, err, c.want, c.owner)
		}
	}
}
