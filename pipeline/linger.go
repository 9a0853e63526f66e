package pipeline

import (
	"context"
	"time"
)

const (
	maxLinger  = time.Second
	lingerStep = 20 * time.Millisecond
)

// linger lets a lane's changes gather while the sinks are far behind. They would
// only queue in Kafka, where a row that changes often costs a write each time.
func (ls *lanes) linger(ctx context.Context, l *lane) error {
	if ls.swamped == nil {
		return nil
	}
	for until := time.Now().Add(maxLinger); l.gathering() && time.Now().Before(until) && ls.swamped(ctx); {
		if err := sleep(ctx, lingerStep); err != nil {
			return err
		}
	}
	return nil
}

// gathering is whether the lane has live work, and room to spare for more.
func (l *lane) gathering() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.liveIDs > 0 && l.liveIDs < maxLiveIDs/2 && len(l.receipts) < maxLiveReceipts/2
}

// sinksSwamped is whether the sinks lag by more than a job can have caused.
func (t *term) sinksSwamped(ctx context.Context) bool {
	limit := int64(2*t.MaxJobBacklog + t.pagesInFlight()*t.PageSize)
	if t.publisher.LastBacklog().Events <= limit {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, maxLinger)
	defer cancel()
	backlog, err := t.publisher.Backlog(ctx)
	if err != nil { // publishing reports what matters to it
		t.Log.Debug("cannot ask how far the sinks are", "error", err)
		return false
	}
	return (backlog.Attended || t.localSink) && backlog.Events > limit
}
