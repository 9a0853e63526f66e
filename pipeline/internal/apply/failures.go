package apply

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/watermark"
)

// failureList is a sink's copy of the listed failures. The sink alone writes its
// documents, so it can know which of them are listed without asking each time.
type failureList struct {
	config Config
	epoch  watermark.Epoch
	// ids has an entry for each generation that was loaded.
	ids map[string]map[string]struct{}
}

// enter has the list read again in each epoch, since a restore may have changed it.
func (l *failureList) enter(epoch watermark.Epoch) {
	if epoch != l.epoch || l.ids == nil {
		l.epoch, l.ids = epoch, map[string]map[string]struct{}{}
	}
}

func (l *failureList) load(ctx context.Context, index string) error {
	if l.ids[index] != nil {
		return nil
	}
	ids := map[string]struct{}{}
	err := l.config.Store.Failures(ctx, index, func(page []model.Failure) error {
		for _, failure := range page {
			ids[failure.ID] = struct{}{}
		}
		return nil
	})
	if err == nil {
		l.ids[index] = ids
	}
	return err
}

func (l *failureList) has(e model.Event) bool {
	_, listed := l.ids[e.Index][e.ID]
	return listed
}

func failureOf(e model.Event, reason string) model.Failure {
	return model.Failure{Index: e.Index, ID: e.ID, Version: e.Version, Reason: reason, Time: time.Now().UTC()}
}

func (l *failureList) update(ctx context.Context, failed, cleared []model.Failure) error {
	store, log := l.config.Store, l.config.Log
	if len(failed) > 0 {
		if err := retry.Do(ctx, log, "list failed documents", func() error { return store.RecordFailures(ctx, failed) }); err != nil {
			return err
		}
		first := failed[0]
		log.Error("documents could not be written; see `tidemark failures list`",
			"count", len(failed), "index", first.Index, "id", first.ID, "reason", first.Reason)
		for _, failure := range failed {
			l.ids[failure.Index][failure.ID] = struct{}{}
			l.config.Counters.OfIndex(failure.Index).Failed.Add(1)
		}
	}
	if len(cleared) == 0 {
		return nil
	}
	if err := retry.Do(ctx, log, "clear failures", func() error { return store.ClearFailures(ctx, cleared) }); err != nil {
		return err
	}
	for _, failure := range cleared {
		delete(l.ids[failure.Index], failure.ID)
	}
	return nil
}
