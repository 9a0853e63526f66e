package flow

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/pipeline/internal/pacing"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

const (
	// Beside a served index, a batch has so many ids. A live change of the same lane waits for it,
	// so it is smaller for that index itself while there are users.
	heldBatch       = 500
	heldServedBatch = 200
	// unservedLinger is how long the live changes of an index that is not served gather while its job is held back.
	unservedLinger = 250 * time.Millisecond
)

// serveJob publishes one batch of a job, unless other work comes before it is the lane's turn.
// The lane then keeps its place. liveIDs is how many the lane has just served.
func (ls *Lanes) serveJob(ctx context.Context, l *lane, liveIDs int) error {
	served := ls.Pacer.Serves(l.queue.target.Index)
	if begun, err := ls.awaitTurn(ctx, l, served); !begun {
		return err
	}
	end, err := ls.jobTurns.Take(ctx, l.queue.jobSpare, l.wake)
	if end == nil {
		return err
	}
	defer end()
	turn, limit := l.turn, target.MaxRead
	l.turn = nil
	if !ls.Pacer.Bounded() {
		defer turn.End()
		return ls.publishPages(ctx, l, l.takePages(limit))
	}
	defer ls.endOnceApplied(ctx, turn)
	limit = heldBatch
	if served && ls.Pacer.HasUsers() {
		limit = heldServedBatch
	}
	// The batch keeps up with the live ids, so that a backlog of them does not starve the job.
	return ls.publishPages(ctx, l, l.takePages(min(max(liveIDs, limit), target.MaxRead)))
}

func (ls *Lanes) awaitTurn(ctx context.Context, l *lane, served bool) (begun bool, err error) {
	if l.turn == nil {
		l.turn = ls.Pacer.Ask()
	}
	select {
	case <-l.turn.Ready():
		return true, nil
	default:
	}
	var wake <-chan struct{} = l.wake
	var lingered <-chan time.Time
	if !served {
		wake, lingered = nil, time.After(unservedLinger)
	}
	select {
	case <-l.turn.Ready():
		return true, nil
	case <-wake:
	case <-lingered:
	case <-ctx.Done():
	}
	return false, ctx.Err()
}

// endOnceApplied ends a turn when the index has its batch. Through Kafka, the lane does not wait for that.
func (ls *Lanes) endOnceApplied(ctx context.Context, turn *pacing.Turn) {
	if !ls.outlet.hasSinks() {
		turn.End()
		return
	}
	go func() {
		defer turn.End()
		// With a deadline, a request to Kafka would fail as if the broker had not answered.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer time.AfterFunc(pacing.TurnPatience, cancel).Stop()
		if err := ls.outlet.AwaitSinks(ctx); err != nil && ctx.Err() == nil { // publishing reports what matters to it
			ls.log.Debug("cannot ask how far the sinks are", "error", err)
		}
	}()
}
