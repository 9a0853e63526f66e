package tail

import (
	"context"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/tablestatus"
)

const (
	// The counters are read every statusInterval, and the tables at least every statusRefresh.
	statusInterval = time.Second
	statusRefresh  = 30 * time.Second
	// With thousands of shards asking is a load, so the next check waits this many times as long as a reading took.
	restPerReading = 30
	// loggingDelay is how long a statement that has let go of its table gets to reach the log.
	loggingDelay = 250 * time.Millisecond
)

// statusChecks is how a feed's checks of table status follow one another.
type statusChecks struct {
	// turn holds a token while one is under way, and guards the rest.
	turn chan struct{}
	last *tablestatus.Check
	at   time.Time
	took time.Duration
}

// trackStatuses gives the reader a tracker that goes on from stored.
func (r *reader) trackStatuses(stored *model.TableStatuses) {
	var tables []*schema.Table
	for _, t := range r.tables {
		if t.Missing == nil {
			tables = append(tables, t.Table)
		}
	}
	r.statuses, r.mergeable = tablestatus.NewTracker(r.server, tables, stored), nil
	for _, t := range r.tables {
		t.status = r.statuses.Entry(t.Name)
		if t.Mergeable() {
			r.mergeable = append(r.mergeable, t)
		}
	}
}

// startStatuses reads the status of the tables that have none stored.
func (r *reader) startStatuses(ctx context.Context, stored *model.TableStatuses) error {
	r.trackStatuses(stored)
	unknown := r.statuses.Unknown()
	if stored != nil && len(unknown) == 0 {
		return nil
	}
	counters, err := tablestatus.ReadCounters(ctx, r.server)
	if err != nil {
		return err
	}
	reading, err := tablestatus.Read(ctx, r.server, r.catalog, unknown)
	if err != nil {
		return err
	}
	r.statuses.Adopt(counters, reading)
	// A table that is made again within the same second has the same time, so no document is read until that has passed.
	if stored != nil || !slices.ContainsFunc(unknown, func(t *schema.Table) bool { return reading.Tables[t.Name].Created == reading.Ended }) {
		return nil
	}
	now, err := r.server.Now(ctx)
	if err != nil {
		return err
	}
	return async.Sleep(ctx, min(time.Second, time.Unix(reading.Ended+1, 0).Sub(now)))
}

// watchStatuses checks the tables until ctx ends or one of them has another definition.
func (f *Feed) watchStatuses(ctx context.Context) error {
	for rest := statusInterval; ; {
		if err := async.Sleep(ctx, rest); err != nil {
			return err
		}
		took, err := retry.Value(ctx, f.log, "check the status of the tables", func() (time.Duration, error) { return f.checkStatuses(ctx, false) })
		if err != nil {
			return err
		}
		rest = min(max(statusInterval, restPerReading*took), time.Minute)
	}
}

// checkStatuses asks for a reconcile of each table that has changed in a way that the log does not show.
// It returns how long the tables took to read, if they were due.
func (f *Feed) checkStatuses(ctx context.Context, hurried bool) (took time.Duration, err error) {
	checks := &f.statusChecks
	select {
	case checks.turn <- struct{}{}:
		defer func() { <-checks.turn }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	f.mu.Lock()
	check := f.reader.statuses.Begin()
	f.mu.Unlock()
	if check.Counters, err = tablestatus.ReadCounters(ctx, f.server); err != nil {
		return 0, err
	}
	f.mu.Lock()
	due := check.Due(checks.last)
	f.mu.Unlock()
	if !due && (hurried || time.Since(checks.at) < max(statusRefresh, restPerReading*checks.took)) {
		return 0, nil
	}
	if took, err = f.readStatuses(ctx, check); err != nil {
		return 0, err
	}
	if err := f.reconcileFindings(ctx, check); err != nil {
		return 0, err
	}
	checks.last, checks.at, checks.took = check, time.Now(), took
	return took, nil
}

func (f *Feed) readStatuses(ctx context.Context, check *tablestatus.Check) (took time.Duration, _ error) {
	if err := f.reachEnd(ctx); err != nil {
		return 0, err
	}
	tables, fence := f.reader.statuses.Tables(), func(context.Context) error { return nil }
	f.mu.Lock()
	if check.Cover() {
		fence = f.fence()
	}
	counted := check.CountsUnlogged()
	f.mu.Unlock()
	if err := fence(ctx); err != nil {
		return 0, err
	}
	began := time.Now()
	if counted {
		free, err := tablestatus.AwaitDDL(ctx, f.server, tables)
		if err != nil {
			return 0, err
		}
		check.Blocked = !free
	}
	reading, err := tablestatus.Read(ctx, f.server, f.catalog, tables)
	if err != nil {
		return 0, err
	}
	check.Reading, took = reading, time.Since(began)
	return took, f.reachEnd(ctx)
}

func (f *Feed) reconcileFindings(ctx context.Context, check *tablestatus.Check) error {
	unlogged := func(finding tablestatus.Finding) bool { return finding.Unlogged }
	f.mu.Lock()
	findings := check.Findings()
	f.mu.Unlock()
	if slices.ContainsFunc(findings, unlogged) {
		if err := async.Sleep(ctx, loggingDelay); err != nil {
			return err
		}
		if err := f.reachEnd(ctx); err != nil {
			return err
		}
		// The next term finds the same again, since the statuses have not moved on.
		if err := f.catalog.Check(ctx); err != nil {
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, finding := range check.Finish() {
		request := f.reader.stale.ReconcileLogged
		if finding.Unlogged {
			request = f.reader.stale.RequestReconcile
		}
		for _, w := range f.reader.tables[finding.Table].watches {
			request(w.plan, finding.Cause)
		}
		async.Notify(f.ready)
	}
	return nil
}
