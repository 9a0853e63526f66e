package flow

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/async"
)

const (
	maxLinger  = time.Second
	lingerStep = 20 * time.Millisecond

	// A lane serves so many small batches a second, after a burst that does not wait.
	smallBatchesPerSecond = 50
	smallBatchBurst       = 10
	smallBatch            = 100
)

// gather makes a steady stream of small commits share batches. A batch costs MySQL, Kafka and
// the index far more than a document does, and a change then waits longer in them than it does here.
func (l *lane) gather(ctx context.Context) error {
	if !l.hasOnlyASmallBatch() {
		return nil
	}
	if delay := l.smallBatches.Reserve().Delay(); delay > 0 {
		return async.Sleep(ctx, delay)
	}
	return nil
}

func (l *lane) hasOnlyASmallBatch() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.live) > 0 && len(l.live) < smallBatch && len(l.pages) == 0
}

// linger lets a lane's changes gather while the sinks are far behind. They would
// only queue in Kafka, where a row that changes often costs a write each time.
func (ls *Lanes) linger(ctx context.Context, l *lane) error {
	for until := time.Now().Add(maxLinger); l.canLinger() && time.Now().Before(until) && ls.outlet.backlogExceeds(ctx, ls.lingerAbove, ls.log); {
		if err := async.Sleep(ctx, lingerStep); err != nil {
			return err
		}
	}
	return nil
}
