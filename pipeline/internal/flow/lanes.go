// Package flow moves changes from the feed to the outlet, and their acknowledgements
// back to the checkpoint. Its barrier proves that a moment's changes have arrived.
package flow

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/target"
	"github.com/tidemark/tidemark/watermark"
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

	scanned      chan scannedPage
	scannedBytes *semaphore.Weighted
	open         openPages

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
		scanned: make(chan scannedPage), scannedBytes: semaphore.NewWeighted(maxScannedBytes), open: openPages{waiting: map[moment][]*receipt{}},
	}
	ls.all = make([]*lane, tuning.Lanes)
	idsInFlight := ls.PagesInFlight() * tuning.PageSize
	for i := range ls.all {
		ls.all[i] = newLane(max(minRememberedReads, 2*idsInFlight/tuning.Lanes))
	}
	ls.lingerAbove = int64(2*tuning.MaxJobBacklog + idsInFlight)
	return ls
}

// PagesInFlight is how many pages a job needs to keep every lane busy. In process,
// a lane joins the pages that wait for it into one bulk request, and the index
// takes large ones faster. With Kafka the sinks do that.
func (ls *Lanes) PagesInFlight() int {
	if ls.outlet.Kafka == nil {
		return max(10, len(ls.all)*5/2)
	}
	return max(4, len(ls.all))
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
	ls.open.mark(r)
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
		group.Go(func() error { return ls.readScannedPages(ctx) })
	}
}

// run serves all waiting live ids, then one batch for a job, and so on: live
// changes wait for one batch at most, and cannot starve the jobs.
func (ls *Lanes) run(ctx context.Context, l *lane) error {
	for {
		if err := l.gather(ctx); err != nil {
			return err
		}
		if err := ls.linger(ctx, l); err != nil {
			return err
		}
		live, receipts := l.takeLive()
		liveIDs := 0
		for t, set := range live {
			// MySQL and the index both work faster through ids in order.
			if err := ls.readAndPublish(ctx, l, t, slices.SortedFunc(maps.Keys(set), compareIDs), false); err != nil {
				return err
			}
			liveIDs += len(set)
			ls.liveBatches.Add(1)
		}
		for _, r := range receipts {
			r.release()
		}
		pages := l.takePages(ls.jobBatchSize(liveIDs))
		if err := ls.publishPages(ctx, l, pages); err != nil {
			return err
		}
		if len(receipts)+len(pages) == 0 {
			if err := async.Await(ctx, l.wake); err != nil {
				return err
			}
		}
	}
}

// compareIDs puts whole numbers in their order.
func compareIDs(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

// jobBatchSize is small while a live change would have to wait for the index to take the batch.
// It keeps up with the live ids just served, so that a backlog of them does not starve the job.
func (ls *Lanes) jobBatchSize(liveIDs int) int {
	if ls.outlet.Kafka != nil || !ls.LiveWithin(model.LiveExpected) {
		return target.MaxRead
	}
	return min(max(liveIDs, model.BriefBulk), target.MaxRead)
}
