package apply

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
)

// The index forgets a delete after index.gc_deletes, and when a shard restarts.
// A put that lands after that brings the document back, and one under an old
// routing leaves a second copy. So a sink reports the ids of each put that may
// land out of turn, and the leader checks them.
const (
	// A writer that died cannot report. Its successor reports its own first
	// deletes instead, and its first routed puts: so many of each, for so long.
	takeoverDeletes = 1000
	TakeoverPeriod  = time.Minute
	// reportPatience is how long a sink that must stop keeps trying to report.
	reportPatience = 2 * time.Second
)

// lateWrites are the documents that a sink has yet to report.
type lateWrites map[documentKey]struct{}

// takeover is what is left of a successor's duty to report its deletes.
type takeover struct {
	mu                  sync.Mutex
	until               time.Time
	deletes, routedPuts int
}

func (t *takeover) begin() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.until, t.deletes, t.routedPuts = time.Now().Add(TakeoverPeriod), takeoverDeletes, takeoverDeletes
}

// note adds the pending events that the duty covers to the batch's late writes.
func (t *takeover) note(b *batch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !time.Now().Before(t.until) {
		return
	}
	for _, e := range b.pending {
		left := &t.deletes
		if e.Op == model.Put {
			left = &t.routedPuts
		}
		if (e.Op == model.Delete || b.routed[e.Index]) && *left > 0 {
			*left--
			b.late[documentKey{e.Index, e.ID}] = struct{}{}
		}
	}
}

// ExpectLateWrites says that the lane's last sink may have left a write on its way.
func (s *Sink) ExpectLateWrites() { s.takeover.begin() }

// write sends the pending events, and notes those that a write may yet bring back.
func (s *Sink) write(ctx context.Context, b *batch, stillOwner func(context.Context) error) (rejections []model.Rejection, err error) {
	events, late := b.pending, b.late
	s.takeover.note(b)
	if s.shared {
		rejections, err = s.routeUnlessSkipped(ctx, b, stillOwner)
	} else {
		rejections, err = route(ctx, s.config.Cluster, events, b.routed, stillOwner)
	}
	answer, ok := errors.AsType[model.AnsweredError](err)
	inFlight := err != nil && (!ok || !answer.Answered())
	// Whoever still owns the documents after the answer has had no successor.
	if inFlight || stillOwner(ctx) != nil {
		for _, e := range events {
			if e.Op == model.Put {
				late[documentKey{e.Index, e.ID}] = struct{}{}
			}
		}
	}
	return rejections, err
}

// reportLate outlasts ctx for a moment, because the end of a sink's work is what cuts a request off.
func (s *Sink) reportLate(ctx context.Context, late lateWrites) error {
	if len(late) == 0 {
		return nil
	}
	ids := map[string][]string{}
	for key := range late {
		ids[key.index] = append(ids[key.index], key.id)
	}
	var writes []model.LateWrites
	for index, ids := range ids {
		writes = append(writes, model.LateWrites{Index: index, IDs: ids, Until: time.Now().Add(model.LateWriteLimit)})
	}
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		_ = async.Sleep(patient, reportPatience) // it ends early once the report is stored
		cancel()
	})()
	err := s.config.Inbox.ReportLateWrites(patient, writes)
	if err != nil {
		s.config.Log.Warn("cannot store that a write may land late; if it brings a deleted document back, `tidemark verify --repair` fixes that",
			"documents", len(late), "error", err)
	}
	return err
}
