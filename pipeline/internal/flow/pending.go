package flow

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
	"github.com/tidemark/tidemark/pipeline/internal/vector"
)

const (
	// Vectors that are pending for less than briefPending are no backlog. One is counted that often.
	briefPending = 2 * time.Second
	// An index of which no backlog is known is still asked so often.
	idleCountInterval = time.Minute
	// maxExcepted is well below the engine's limit for the terms of a query.
	maxExcepted = 50_000
)

// Pending looks after the documents that the indexes have as waiting for a vector. Memory holds only some of
// them, and none after a restart, so it counts and finds them in the index.
type Pending struct {
	barrier  *Barrier
	backlogs map[string]*backlog
}

// backlog is one generation's pending documents.
type backlog struct {
	target  *target.Target
	vectors *vector.Attacher
	// found starts the sweep of each urgency.
	found map[model.Urgency]chan struct{}

	// counting keeps an earlier count from being stored after a later one, and guards last.
	counting sync.Mutex
	last     model.PendingMarks
}

// NewPending returns one for the barrier's targets that have embeddings.
func NewPending(b *Barrier) *Pending {
	p := &Pending{barrier: b, backlogs: map[string]*backlog{}}
	for t, q := range b.Lanes.queues {
		if q.vectors != nil {
			found := map[model.Urgency]chan struct{}{model.Urgent: make(chan struct{}, 1), model.Backfill: make(chan struct{}, 1)}
			p.backlogs[t.Index] = &backlog{target: t, vectors: q.vectors, found: found}
		}
	}
	return p
}

// Run works until ctx ends or a fault ends the term.
func (p *Pending) Run(ctx context.Context) error {
	tasks, ctx := errgroup.WithContext(ctx)
	for _, b := range p.backlogs {
		tasks.Go(func() error { return p.watch(ctx, b) })
		for _, urgency := range urgencies {
			tasks.Go(func() error { return p.sweepWhenFound(ctx, b, urgency) })
		}
	}
	return tasks.Wait()
}

// Await follows AwaitSearchable. It returns once every document that was pending then has its vectors searchable,
// or is listed as a failure. Documents that become pending meanwhile do not hold it up.
func (p *Pending) Await(ctx context.Context, indexes ...string) error {
	for _, index := range indexes {
		if b := p.backlogs[index]; b != nil {
			if err := p.await(ctx, b); err != nil {
				return err
			}
		}
	}
	return nil
}

// AwaitPublished is for when no sink need be running. It covers only the documents that this process has in memory.
func (p *Pending) AwaitPublished(ctx context.Context, indexes ...string) error {
	for _, index := range indexes {
		if b := p.backlogs[index]; b != nil {
			if err := b.vectors.AwaitPublished(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Pending) await(ctx context.Context, b *backlog) error {
	index, pauses := b.target.Index, retry.NewBackOff()
	pauses.MaxInterval = time.Second
	marks, err := p.count(ctx, b)
	// The newest mark may be from a process whose clock is ahead.
	through := max(time.Now().UnixMilli(), marks.Newest)
	for err == nil && marks.Documents > 0 && marks.Oldest <= through {
		marks, err = p.countAfter(ctx, b, pauses)
	}
	if err != nil {
		return err
	}
	// A refused text is listed just after the write that ends its mark. Once it is listed the
	// count passes over it, so searches may have yet to see that write.
	return p.barrier.Flush(ctx, index)
}

func (p *Pending) countAfter(ctx context.Context, b *backlog, pauses backoff.BackOff) (model.PendingMarks, error) {
	g, _ := p.barrier.Lease.Snapshot().Generation(b.target.Index)
	if err := state.Incomplete(g); err != nil && !state.OnlyBlocked(g) && !state.AwaitsServer(g) {
		return model.PendingMarks{}, err
	}
	if err := async.Sleep(ctx, pauses.NextBackOff()); err != nil {
		return model.PendingMarks{}, err
	}
	if err := p.barrier.Flush(ctx, b.target.Index); err != nil {
		return model.PendingMarks{}, err
	}
	return p.count(ctx, b)
}

func (p *Pending) awaitWritten(ctx context.Context, index string) error {
	if err := p.barrier.Lanes.Flush(ctx, []string{index}); err != nil {
		return err
	}
	return p.barrier.Lanes.outlet.AwaitSinks(ctx)
}

// watch counts the backlog while there may be one. Otherwise it leaves the index to refresh at its own pace.
func (p *Pending) watch(ctx context.Context, b *backlog) error {
	var counted time.Time
	// An earlier term may have left some.
	suspected, waited := true, false
	for {
		waits := b.vectors.Progress().Waiting
		suspected, waited = b.vectors.TakeLeftOut() || suspected || waits && waited, waits
		// What a delegate has left pending shows only in the index.
		due := suspected || len(p.barrier.Lanes.Remote) > 0 || time.Since(counted) > idleCountInterval
		if due && b.target.Following.Load() {
			if suspected {
				if err := p.barrier.Flush(ctx, b.target.Index); err != nil {
					return err
				}
			}
			marks, err := p.count(ctx, b)
			if err != nil {
				return err
			}
			counted, suspected = time.Now(), marks.Documents > 0
		}
		if err := async.Sleep(ctx, briefPending); err != nil {
			return err
		}
		g, _ := p.barrier.Lease.Snapshot().Generation(b.target.Index)
		suspected = suspected || g.Pending.Documents > 0
	}
}

// count goes by the last refresh. It stores the backlog, and starts the sweeps if there is any.
func (p *Pending) count(ctx context.Context, b *backlog) (model.PendingMarks, error) {
	index := b.target.Index
	return retry.Value(ctx, p.barrier.Log, "count the pending vectors", func() (model.PendingMarks, error) {
		b.counting.Lock()
		defer b.counting.Unlock()
		marks, err := p.countUnlisted(ctx, index)
		if err != nil {
			return marks, err
		}
		if marks.Documents > 0 {
			for _, found := range b.found {
				async.Notify(found)
			}
		}
		progress := b.vectors.Progress()
		p.barrier.Lease.With(func(s *state.State) {
			g, _ := s.Generation(index)
			s.NotePendingVectors(index, describeBacklog(g.Pending, b.last, marks, progress))
		})
		b.last = marks
		return marks, nil
	})
}

// countUnlisted leaves out the failures. The index keeps such a document as it was, mark and all, until its cause is removed.
func (p *Pending) countUnlisted(ctx context.Context, index string) (model.PendingMarks, error) {
	marks, err := p.barrier.Cluster.CountPending(ctx, index, nil)
	if err != nil || marks.Documents == 0 {
		return marks, err
	}
	failed, err := p.failedIDs(ctx, index)
	if err != nil || len(failed) == 0 {
		return marks, err
	}
	return p.barrier.Cluster.CountPending(ctx, index, failed)
}

// failedIDs are sorted.
func (p *Pending) failedIDs(ctx context.Context, index string) (ids []string, _ error) {
	err := p.barrier.Store.Failures(ctx, index, func(page []model.Failure) error {
		for _, failure := range page[:min(len(page), maxExcepted-len(ids))] {
			ids = append(ids, failure.ID)
		}
		return nil
	})
	slices.Sort(ids)
	return ids, err
}

// describeBacklog is what the state says after a count, given what it said after the one before.
func describeBacklog(was model.PendingVectors, before, marks model.PendingMarks, progress vector.Progress) model.PendingVectors {
	since := time.UnixMilli(marks.Oldest).UTC()
	if marks.Documents == 0 || time.Since(since).Abs() < briefPending && progress.Failure == nil {
		return model.PendingVectors{}
	}
	now := model.PendingVectors{Documents: marks.Documents, Since: since, Advanced: was.Advanced}
	if was.Documents == 0 || marks.Documents < before.Documents || marks.Oldest != before.Oldest && before.Documents > 0 {
		now.Advanced = time.Now().UTC()
	} else if progress.Answered.After(now.Advanced) {
		now.Advanced = progress.Answered.UTC()
	}
	if progress.Failure != nil {
		now.Error, now.FailingSince = progress.Failure.Error(), progress.FailingSince.UTC()
	}
	return now
}

func (p *Pending) sweepWhenFound(ctx context.Context, b *backlog, urgency model.Urgency) error {
	for {
		if err := async.Await(ctx, b.found[urgency]); err != nil {
			return err
		}
		if err := p.sweep(ctx, b, urgency); err != nil {
			return err
		}
		if err := async.Sleep(ctx, briefPending/2); err != nil {
			return err
		}
	}
}

// sweep hands the pending documents of one urgency to the embedder, as fast as that takes them.
func (p *Pending) sweep(ctx context.Context, b *backlog, urgency model.Urgency) error {
	t, log := b.target, p.barrier.Log
	if g, _ := p.barrier.Lease.Snapshot().Generation(t.Index); g.Paused != "" || g.Skipped { // the vectors would be paid for and dropped
		return nil
	}
	failed, err := retry.Value(ctx, log, "read the failures", func() ([]string, error) { return p.failedIDs(ctx, t.Index) })
	if err != nil {
		return err
	}
	var rowless []string
	err = t.EachListed(ctx, model.Filter{Pending: urgency}, &model.ListCursor{}, func(ids []string) error {
		ids = slices.DeleteFunc(b.vectors.Unclaimed(ids), func(id string) bool {
			_, listed := slices.BinarySearch(failed, id)
			// Trying an id of a server that is down would cost a comparison when that returns.
			return listed || t.Plan.MayBeDown(id)
		})
		if len(ids) == 0 {
			return nil
		}
		if len(rowless) == 0 {
			rowless, _ = t.Plan.Absent(ctx, ids) // the lanes report what keeps rows from being read, and the next sweep asks again
		}
		taken := make(chan struct{})
		page := model.Page{IDs: ids, Origin: model.Origin{Vectors: model.VectorWork{Urgency: urgency, Resume: true}}}
		p.barrier.Lanes.AddPage(t, page, true, func() { close(taken) })
		return async.Await(ctx, taken)
	})
	if err != nil || len(rowless) == 0 {
		return err
	}
	return p.reconcileIfKept(ctx, t, rowless)
}

// reconcileIfKept is for pending documents whose rows have gone. If no delete is on its way, as in poll mode,
// they would be pending until the next audit.
func (p *Pending) reconcileIfKept(ctx context.Context, t *target.Target, rowless []string) error {
	b := p.barrier
	if err := b.AwaitConfirmed(ctx); err != nil {
		return err
	}
	s := b.Lease.Snapshot()
	if g, _ := s.Generation(t.Index); state.Incomplete(g) != nil || s.WaitIsBlocked([]string{t.Index}, s.LastJob()) {
		return nil
	}
	if err := p.awaitWritten(ctx, t.Index); err != nil {
		return err
	}
	kept, err := retry.Value(ctx, b.Log, "look for pending documents with no row", func() ([]string, error) { return b.revivedAmong(ctx, t, rowless, anyVersion) })
	if len(kept) > 0 {
		b.Lease.With(func(s *state.State) { s.RequestReconcile(t.Index, "documents that wait for a vector have no row") })
	}
	return err
}
