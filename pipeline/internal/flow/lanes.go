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
	"github.com/tidemark/tidemark/pipeline/internal/apply"
	"github.com/tidemark/tidemark/pipeline/internal/pacing"
	"github.com/tidemark/tidemark/pipeline/internal/target"
	"github.com/tidemark/tidemark/watermark"
)

// Lanes turn stale ids into events. Each generation has lanes of its own. An id always takes
// the same one, and a lane reads, stamps and publishes in turn, so a higher version never
// carries an older read.
type Lanes struct {
	// Remote has the lanes of each server that another process captures. It is set before any use.
	Remote map[string]RemoteLanes
	// Pacer gives jobs' batches their turns, and hears how long live ones take.
	Pacer *pacing.Pacer

	count   int
	queues  map[*target.Target]*queue
	stamper *watermark.Stamper
	outlet  Outlet
	// lingerAbove is more backlog than a job can have caused.
	lingerAbove int64
	counters    *apply.Counters
	log         *slog.Logger

	// However many generations there are, only so many batches of each kind are under way, unless those are stuck.
	liveTurns, jobTurns, scanTurns *async.Turns

	scannedBytes *semaphore.Weighted
	open         openPages

	liveBatches, published atomic.Int64
	// interrupted is set once a publish has failed.
	interrupted atomic.Bool
}

// RemoteLanes are the Lanes of another process. All the ids of its server take them, and no others.
type RemoteLanes interface {
	AddPage(t *target.Target, p model.Page, filling bool, done func())
	Flush(ctx context.Context, indexes []string) error
	Published() int64
}

// NewLanes returns lanes for the targets, which stamp their events with versions of an epoch.
func NewLanes(tuning model.Tuning, epoch watermark.Epoch, targets target.Set, outlet Outlet, counters *apply.Counters, log *slog.Logger) *Lanes {
	ls := &Lanes{
		Pacer: pacing.New(tuning.Lanes), count: tuning.Lanes, queues: map[*target.Target]*queue{}, stamper: watermark.NewStamper(epoch), outlet: outlet, counters: counters, log: log,
		liveTurns: async.NewTurns(tuning.Lanes), jobTurns: async.NewTurns(tuning.Lanes), scanTurns: async.NewTurns(tuning.Lanes),
		scannedBytes: semaphore.NewWeighted(maxScannedBytes), open: openPages{waiting: map[moment]openPage{}},
	}
	idsInFlight := ls.PagesInFlight() * tuning.PageSize
	reads := make([]*readLog, tuning.Lanes)
	for i := range reads {
		reads[i] = newReadLog(max(minRememberedReads, 2*idsInFlight/tuning.Lanes))
	}
	for _, t := range targets {
		capacity := cmp.Or(tuning.LaneCapacity, min(maxLiveIDs, max(minLiveIDs, 2*maxLiveIDs/len(targets))))
		ls.queues[t] = newQueue(t, reads, capacity)
	}
	ls.lingerAbove = int64(2*tuning.MaxJobBacklog + idsInFlight)
	return ls
}

// PagesInFlight is how many pages a job needs to keep every lane busy. In process,
// a lane joins the pages that wait for it into one bulk request, and the index
// takes large ones faster. With Kafka the sinks do that.
func (ls *Lanes) PagesInFlight() int {
	if ls.outlet.Kafka == nil {
		return max(10, ls.count*5/2)
	}
	return max(4, ls.count)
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

// Interrupted reports whether some events were given up on their way, and so may still land.
func (ls *Lanes) Interrupted() bool { return ls.interrupted.Load() }

// AddPage queues a job's ids, and calls done once they are published. The job bounds
// how many pages it has queued. filling leaves out deletes.
func (ls *Lanes) AddPage(t *target.Target, p model.Page, filling bool, done func()) {
	q, r := ls.queues[t], newReceipt(done)
	own := ls.forward(t, p, filling, r).IDs
	if work := p.Origin.Vectors; work.Resume {
		q.pending[work.Urgency] <- pendingPage{own, r}
		return
	}
	for slot, part := range q.split(own) {
		q.lanes[slot].addPage(page{ids: part, origin: p.Origin, filling: filling, receipt: r})
	}
	r.release()
}

// forward hands other processes their ids, and returns the rest.
func (ls *Lanes) forward(t *target.Target, p model.Page, filling bool, r *receipt) model.Page {
	if len(ls.Remote) == 0 {
		return p
	}
	shares := map[string]model.Page{}
	for i, id := range p.IDs {
		server := t.Plan.ServerOf(id)
		if ls.Remote[server] == nil {
			server = ""
		}
		one, share := p.Slice(i, i+1), shares[server]
		shares[server] = model.Page{IDs: append(share.IDs, id), Shards: append(share.Shards, one.Shards...), Origin: p.Origin}
	}
	own := shares[""]
	delete(shares, "")
	for server, share := range shares {
		r.parts.Add(1)
		ls.Remote[server].AddPage(t, share, filling, r.release)
	}
	return own
}

// Flush returns once the indexes' live changes that were queued before the call, and every
// read for them that had begun, have been published.
func (ls *Lanes) Flush(ctx context.Context, indexes []string) error {
	flushes, ctx := errgroup.WithContext(ctx)
	for _, remote := range ls.Remote {
		flushes.Go(func() error { return remote.Flush(ctx, indexes) })
	}
	for t, q := range ls.queues {
		if slices.Contains(indexes, t.Index) {
			flushes.Go(func() error { return q.flush(ctx, &ls.open) })
		}
	}
	return flushes.Wait()
}

// FlushPrompt is Flush for all indexes, but gives up on those that keep others waiting. It returns the others.
func (ls *Lanes) FlushPrompt(ctx context.Context) (flushed []string, _ error) {
	results, awaited := make(chan string, len(ls.queues)), 0
	flushes, flushing := errgroup.WithContext(ctx)
	flushing, cancel := context.WithCancel(flushing)
	defer cancel()
	for t, q := range ls.queues {
		// Its catch-up job stands for what it lacks.
		if q.overdue.Load() > 0 && len(ls.queues) > 1 {
			continue
		}
		awaited++
		flushes.Go(func() error {
			err := ls.Flush(flushing, []string{t.Index})
			if err == nil {
				results <- t.Index
			}
			return err
		})
	}
	var patience <-chan time.Time
	for len(flushed) < awaited {
		select {
		case index := <-results:
			flushed = append(flushed, index)
			if patience == nil {
				patience = time.After(sharePatience)
			}
		case <-patience:
			return flushed, nil
		case <-flushing.Done():
			return nil, flushes.Wait()
		}
	}
	return flushed, nil
}

// Start runs the lanes in a group, whose context is ctx.
func (ls *Lanes) Start(ctx context.Context, group *errgroup.Group) {
	for _, q := range ls.queues {
		for _, l := range q.lanes {
			group.Go(func() error { return ls.run(ctx, l) })
			group.Go(func() error { return ls.readScannedPages(ctx, q) })
		}
		if q.vectors != nil {
			ls.startVectors(ctx, group, q)
		}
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
		if err := ls.serveLive(ctx, l, live); err != nil {
			return err
		}
		releaseAll(receipts)
		var err error
		switch {
		case l.hasPages():
			err = ls.serveJob(ctx, l, len(live))
		case len(live)+len(receipts) == 0:
			err = async.Await(ctx, l.wake)
		}
		if err != nil {
			return err
		}
	}
}

// serveLive takes a turn for each batch, so that one generation's backlog does not keep the others' changes waiting.
func (ls *Lanes) serveLive(ctx context.Context, l *lane, live map[string]model.Origin) error {
	// MySQL and the index both work faster through ids in order.
	for ids := range slices.Chunk(slices.SortedFunc(maps.Keys(live), compareIDs), target.MaxRead) {
		end, err := ls.liveTurns.Take(ctx, l.queue.liveSpare, nil)
		if err != nil {
			return err
		}
		began := time.Now()
		err = ls.readAndPublish(ctx, l, ids, func(id string) model.Origin { return live[id] }, false)
		end()
		if err != nil {
			return err
		}
		ls.Pacer.NoteLive(l.queue.target.Index, len(ids), time.Since(began))
		ls.liveBatches.Add(1)
	}
	return nil
}

// compareIDs puts whole numbers in their order.
func compareIDs(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }
