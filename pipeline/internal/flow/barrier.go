package flow

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/inbox"
	"github.com/tidemark/tidemark/pipeline/internal/lease"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// Barrier waits until earlier changes have reached some point. In rising order:
//
//	AwaitVisible     reads of MySQL see them
//	AwaitConfirmed   they are published, or left to a stored job
//	AwaitPublished   those jobs have ended too
//	AwaitSearchable  searches see them
//
// Flush is the last step alone, for what has been read already.
type Barrier struct {
	Dispatcher *Dispatcher
	Lanes      *Lanes
	Targets    target.Set
	Lease      *lease.Holder
	Inbox      *inbox.Inbox
	Cluster    model.Cluster
	Store      model.Store
	// CheckAlias fails if an alias or one of its indexes is not as it was.
	CheckAlias func(ctx context.Context, alias string) error
	PageSize   int
	Log        *slog.Logger

	lossReported atomic.Bool
}

// NoteLoss keeps every barrier of this term from passing. It must be called before
// a sink's report of a loss leaves the inbox.
func (b *Barrier) NoteLoss() { b.lossReported.Store(true) }

// AwaitVisible returns once a read sees all that was logged before the call.
func (b *Barrier) AwaitVisible(ctx context.Context) error {
	return retry.Do(ctx, b.Log, "wait for earlier commits to become visible", func() error { return b.Dispatcher.feed.Settle(ctx) })
}

// AwaitConfirmed returns once the checkpoint has passed all that was committed before the call.
func (b *Barrier) AwaitConfirmed(ctx context.Context) error {
	if err := b.Dispatcher.CatchUp(ctx, true); err != nil {
		return err
	}
	return b.Dispatcher.Confirm(ctx)
}

// AwaitPublished returns once all that was committed before the call is published.
// Scans and lookups miss a row that a later commit has moved, and leave it to that
// commit. Each round takes such a change one join nearer to the root.
func (b *Barrier) AwaitPublished(ctx context.Context, indexes ...string) error {
	rounds := 2
	for _, index := range indexes {
		rounds = max(rounds, b.Targets.Find(index).Plan.Depth()+1)
	}
	for range rounds {
		if err := b.AwaitConfirmed(ctx); err != nil {
			return err
		}
		var last int
		b.Lease.With(func(s *state.State) { last = s.NoteAwaited(indexes...) })
		if err := b.Lease.AwaitJobs(ctx, func(s *state.State) bool { return !s.WaitIsBlocked(indexes, last) }); err != nil {
			return err
		}
	}
	return nil
}

// AwaitSearchable returns once all that was committed before the call is searchable
// in the indexes or listed as a failure.
func (b *Barrier) AwaitSearchable(ctx context.Context, indexes ...string) error {
	if err := b.AwaitPublished(ctx, indexes...); err != nil {
		return err
	}
	if err := b.Flush(ctx, indexes...); err != nil {
		return err
	}
	return b.undoLateWrites(ctx, indexes)
}

// Flush returns once every read that began before the call is searchable in the
// indexes. It does not return nil if any of it may have been lost on the way.
func (b *Barrier) Flush(ctx context.Context, indexes ...string) error {
	if err := b.Lanes.Flush(ctx, indexes); err != nil {
		return err
	}
	if err := b.Lanes.outlet.AwaitSinks(ctx); err != nil {
		return err
	}
	return retry.Do(ctx, b.Log, "make the changes searchable", func() error {
		// A sink reports a loss before it moves past it.
		requests, err := b.Inbox.Requests(ctx)
		if err != nil {
			return err
		}
		if b.lossReported.Load() || slices.ContainsFunc(requests, func(r model.Request) bool { return r.Action == model.AskReconcile }) {
			<-ctx.Done() // serving that report ends the term
			return ctx.Err()
		}
		for _, index := range indexes {
			if g, _ := b.Lease.Snapshot().Generation(index); g.Skipped {
				return model.Replan("%s takes no writes", index)
			}
			if err := b.CheckAlias(ctx, b.Targets.Find(index).Generation.Alias); err != nil {
				return err
			}
		}
		return b.Cluster.Refresh(ctx, indexes)
	})
}
