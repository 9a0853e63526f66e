// Package flow moves changes from the feed to the outlet, and their acknowledgements
// back to the checkpoint. Its barrier proves that a moment's changes have arrived.
package flow

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/target"
	"github.com/tidemark/tidemark/watermark"
)

const (
	maxLinger  = time.Second
	lingerStep = 20 * time.Millisecond
)

// Lanes turn stale ids into events. An id always takes the same lane, and a
// lane reads, stamps and publishes in turn, so a higher version never carries
// an older read.
type Lanes struct {
	// Remote has the lanes of each server that another process captures. It is set before any use.
	Remote map[string]RemoteLanes

	all     []*lane
	stamper *watermark.Stamper
	outlet  Outlet
	// lingerAbove is more backlog than a job can have caused.
	lingerAbove int64
	log         *slog.Logger

	liveBatches, published atomic.Int64
	// lastLive is when live ids were last queued, or nil.
	lastLive atomic.Pointer[time.Time]
}

// RemoteLanes are the Lanes of another process. All the ids of its server take them, and no others.
type RemoteLanes interface {
	AddPage(t *target.Target, ids []string, filling bool, done func())
	Flush(ctx context.Context) error
	Published() int64
}

// NewLanes returns lanes that stamp their events with versions of an epoch.
func NewLanes(tuning model.Tuning, epoch watermark.Epoch, outlet Outlet, log *slog.Logger) *Lanes {
	ls := &Lanes{
		stamper: watermark.NewStamper(epoch), outlet: outlet, log: log,
		lingerAbove: int64(2*tuning.MaxJobBacklog + outlet.PagesInFlight()*tuning.PageSize),
	}
	for range tuning.Lanes {
		ls.all = append(ls.all, newLane())
	}
	return ls
}

// Outlet is where the events go.
func (ls *Lanes) Outlet() Outlet { return ls.outlet }

// Published counts the events of this term.
func (ls *Lanes) Published() int64 {
	count := ls.published.Load()
	for _, remote := range ls.Remote {
		count += remote.Published()
	}
	return count
}

// LiveWithin reports whether a live change was queued no longer ago than d.
func (ls *Lanes) LiveWithin(d time.Duration) bool {
	last := ls.lastLive.Load()
	return last != nil && time.Since(*last) < d
}

func (ls *Lanes) split(ids []string) [][]string {
	shares := make([][]string, len(ls.all))
	for _, id := range ids {
		slot := model.Slot(id, len(shares))
		shares[slot] = append(shares[slot], id)
	}
	return shares
}

// addLive queues ids ahead of all jobs, waiting for room. One goroutine calls it.
func (ls *Lanes) addLive(ctx context.Context, t *target.Target, ids []string, r *receipt) error {
	if len(ids) > 0 {
		ls.lastLive.Store(new(time.Now()))
	}
	for slot, share := range ls.split(ids) {
		l := ls.all[slot]
		for len(share) > 0 && !l.offer(t, share, r) {
			if err := async.Await(ctx, l.room); err != nil {
				return err
			}
		}
	}
	return nil
}

// AddPage queues a job's ids, and calls done once they are published. The job bounds
// how many pages it has queued. filling leaves out deletes.
func (ls *Lanes) AddPage(t *target.Target, ids []string, filling bool, done func()) {
	r := newReceipt(done)
	for slot, share := range ls.split(ls.forward(t, ids, filling, r)) {
		ls.all[slot].addPage(page{target: t, ids: share, filling: filling, receipt: r})
	}
	r.release()
}

// forward hands other processes their ids, and returns the rest.
func (ls *Lanes) forward(t *target.Target, ids []string, filling bool, r *receipt) (own []string) {
	if len(ls.Remote) == 0 {
		return ids
	}
	shares := map[string][]string{}
	for _, id := range ids {
		if server := t.Sharded().ServerOf(id); ls.Remote[server] != nil {
			shares[server] = append(shares[server], id)
		} else {
			own = append(own, id)
		}
	}
	for server, share := range shares {
		r.parts.Add(1)
		ls.Remote[server].AddPage(t, share, filling, r.release)
	}
	return own
}

// Flush returns once every read that began before the call has been published.
func (ls *Lanes) Flush(ctx context.Context) error {
	done := make(chan struct{})
	r := newReceipt(func() { close(done) })
	for _, l := range ls.all {
		l.mark(r)
	}
	r.release()
	flushes, ctx := errgroup.WithContext(ctx)
	for _, remote := range ls.Remote {
		flushes.Go(func() error { return remote.Flush(ctx) })
	}
	flushes.Go(func() error { return async.Await(ctx, done) })
	return flushes.Wait()
}

// Start runs the lanes in a group, whose context is ctx.
func (ls *Lanes) Start(ctx context.Context, group *errgroup.Group) {
	for _, l := range ls.all {
		group.Go(func() error { return ls.run(ctx, l) })
	}
}

// run serves all waiting live ids, then one batch for a job, and so on: live
// changes wait for one batch at most, and cannot starve the jobs.
func (ls *Lanes) run(ctx context.Context, l *lane) error {
	for {
		if err := ls.linger(ctx, l); err != nil {
			return err
		}
		live, receipts := l.takeLive()
		for t, set := range live {
			if err := ls.publish(ctx, t, slices.Collect(maps.Keys(set)), false); err != nil {
				return err
			}
			ls.liveBatches.Add(1)
		}
		work, more := l.takePages()
		for _, r := range receipts {
			r.release()
		}
		if len(more) > 0 {
			if err := ls.publish(ctx, work.target, work.ids, work.filling); err != nil {
				return err
			}
		}
		for _, r := range more {
			r.release()
		}
		if len(receipts)+len(more) == 0 {
			if err := async.Await(ctx, l.wake); err != nil {
				return err
			}
		}
	}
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

func (ls *Lanes) publish(ctx context.Context, t *target.Target, ids []string, filling bool) error {
	read := t.Read
	if filling {
		read = t.ReadScanned
	}
	return read(ctx, ids, func(ids []string, documents []model.Document) error {
		version, err := ls.stamper.Next()
		if err != nil {
			return err
		}
		events := make([]model.Event, 0, len(ids))
		for i, document := range documents {
			event := model.Event{Op: model.Put, Index: t.Index, ID: ids[i], Version: version, Body: document.Body, Routing: document.Routing}
			switch {
			case document.Failure != "":
				event.Op, event.Body = model.Fail, []byte(document.Failure)
			case document.Body == nil && filling, document.Unknown != "":
				continue
			case document.Body == nil:
				event.Op = model.Delete
			}
			events = append(events, event)
		}
		if err := ls.outlet.Publish(ctx, events); err != nil {
			return err
		}
		ls.published.Add(int64(len(events)))
		return nil
	})
}
