// Package lease takes and holds the right to lead. The lease is part of the stored
// state, so every save of that renews it, and a deposed leader can save nothing.
package lease

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/watermark"
)

// Holder has the leader's working copy of the state, and saves it.
type Holder struct {
	owner    string
	duration time.Duration
	store    model.Store
	log      *slog.Logger
	epoch    watermark.Epoch

	saving *semaphore.Weighted // one save at a time, so revisions rise
	saved  uint64              // the last revision known to be stored
	// begun counts the saves, and renewedBy is the number of the last that renewed the lease. saving guards renewedBy.
	begun     atomic.Int64
	renewedBy int64

	restores    atomic.Int64
	jobsChanged async.Broadcast

	mu      sync.Mutex
	state   *state.State
	renewed time.Time // when the last successful save was begun
	// publisher's offsets are read under mu, so they cover all that the state calls confirmed.
	publisher model.Publisher
}

// Owner is the holder's name in the lease.
func (h *Holder) Owner() string { return h.owner }

// Epoch is the epoch that began when the lease was taken.
func (h *Holder) Epoch() watermark.Epoch { return h.epoch }

// Restores counts the times that the stored state was found to have gone back.
func (h *Holder) Restores() int64 { return h.restores.Load() }

// With runs use on the working state, which it must not keep. The next save stores what it changes.
func (h *Holder) With(use func(*state.State)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.state.JobChanges()
	use(h.state)
	if h.state.JobChanges() != before {
		h.jobsChanged.Send()
	}
}

// Snapshot returns a copy of the working state.
func (h *Holder) Snapshot() *state.State {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.state.Clone()
}

// NextJobChange returns a channel that is closed when a job is next added, awaited, paused, resumed or ended.
func (h *Holder) NextJobChange() <-chan struct{} { return h.jobsChanged.Next() }

// AwaitJobs returns once done, which is asked again after each change of the jobs.
func (h *Holder) AwaitJobs(ctx context.Context, done func(*state.State) bool) error {
	for {
		changed, finished := h.NextJobChange(), false
		h.With(func(s *state.State) { finished = done(s) })
		if finished {
			return nil
		}
		if err := async.Await(ctx, changed); err != nil {
			return err
		}
	}
}

// SaveOffsetsOf makes each save include what the publisher has published.
func (h *Holder) SaveOffsetsOf(publisher model.Publisher) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.publisher = publisher
}

// Save stores the working state, trying until it succeeds or the lease is lost.
// Calls that come while a save is under way share the next.
func (h *Holder) Save(ctx context.Context) error {
	asked := h.begun.Load()
	return retry.Do(ctx, h.log, "save the pipeline's state", func() error { return h.saveOnce(ctx, h.owner, asked) })
}

// saveOnce reads before it writes: that settles whether a save whose answer
// was lost went through, and notices a state that was deleted or restored.
// asked is how many saves had begun when the caller's changes were made.
func (h *Holder) saveOnce(ctx context.Context, nextOwner string, asked int64) error {
	if err := h.saving.Acquire(ctx, 1); err != nil {
		return err
	}
	defer h.saving.Release(1)
	if nextOwner == h.owner && h.renewedBy > asked {
		return nil
	}
	number := h.begun.Add(1)
	ctx, cancel := context.WithTimeout(ctx, max(h.duration/2, 2*time.Second))
	defer cancel()
	began := time.Now()
	stored, stamp, err := h.store.State().Load(ctx)
	switch {
	case err != nil:
		return err
	case stamp == model.Stamp{}:
		return fmt.Errorf("the stored state has gone: %w", model.ErrDeposed)
	case stored.Lease.Owner != h.owner || stored.Epoch != h.epoch:
		return model.ErrDeposed
	}
	var doc model.State
	h.With(func(s *state.State) {
		if stored.Revision < h.saved {
			s.NoteRestore(0)
			h.restores.Add(1)
		}
		if h.publisher != nil {
			transport := h.publisher.State()
			s.NotePublished(transport.Ends)
			s.NoteTopicCreated(transport.Created)
		}
		s.RenewLease(model.Lease{Owner: nextOwner, RenewedAt: began, Duration: h.duration}, max(h.saved, stored.Revision))
		doc = s.Document()
	})
	if err := h.store.State().Save(ctx, doc, stamp); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.saved, h.renewed = doc.Revision, began
	if nextOwner == h.owner {
		h.renewedBy = number
	}
	return nil
}

// Renew saves at intervals. An unreachable store does not end it, so capture
// goes on filling Kafka; epochs make that harmless if another has taken over.
func (h *Holder) Renew(ctx context.Context) error {
	for {
		if err := async.Sleep(ctx, renewalInterval(h.duration)); err != nil {
			return err
		}
		if err := h.Save(ctx); err != nil {
			return err
		}
		if h.Restores() > 0 {
			// A new epoch has the sinks read the list of failures again.
			return model.Replan("the state index was restored from a backup")
		}
	}
}

// StillOwner returns once it is certain that nobody else holds the lease.
func (h *Holder) StillOwner(ctx context.Context) error {
	h.mu.Lock()
	age := time.Since(h.renewed)
	h.mu.Unlock()
	if age < h.duration/2 {
		return nil
	}
	return h.Save(ctx)
}

// SaveLast saves what was confirmed, even if ctx has ended, and keeps the lease for the next term.
func (h *Holder) SaveLast(ctx context.Context) error { return h.finish(ctx, h.owner) }

// Release is SaveLast, but frees the lease.
func (h *Holder) Release(ctx context.Context) error { return h.finish(ctx, "") }

func (h *Holder) finish(ctx context.Context, nextOwner string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	var last error
	err := retry.Do(ctx, h.log, "save the pipeline's state", func() error {
		last = h.saveOnce(ctx, nextOwner, h.begun.Load())
		return last
	})
	if err == nil || errors.Is(err, model.ErrDeposed) {
		return nil
	}
	return fmt.Errorf("saving the final position (the next run repeats some work): %w", last)
}
