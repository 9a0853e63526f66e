package tail

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/watermark"
)

// A transaction's events are sent before its rows are visible. A fence waits
// out that gap; a read without one may return the old row, and lose the change.

// fence returns a wait for all that has been read. The caller holds f.mu.
func (f *Feed) fence() func(context.Context) error {
	r := f.reader
	switch {
	case f.server.MariaDB:
		at, queued := r.at, f.probes.upToNow()
		return func(ctx context.Context) error {
			if err := f.awaitSnapshot(ctx, at); err != nil {
				return err
			}
			return f.awaitProbes(ctx, queued)
		}
	case f.usesGTIDs:
		gtids := r.gtids
		if r.inside && !r.gtid.Anonymous() {
			gtids = gtids.With(r.gtid)
		}
		set := gtids.String()
		return func(ctx context.Context) error { return f.awaitGTIDs(ctx, set) }
	default:
		queued := f.probes.upToNow()
		return func(ctx context.Context) error { return f.awaitProbes(ctx, queued) }
	}
}

func (t *Tail) awaitGTIDs(ctx context.Context, set string) error {
	for {
		row, err := t.server.Row(ctx, "SELECT /* tidemark:fence */ WAIT_FOR_EXECUTED_GTID_SET("+conn.Text(set)+", 5)")
		if err != nil || row[0] == "0" {
			return err
		}
	}
}

func (t *Tail) awaitSnapshot(ctx context.Context, at watermark.Coordinates) error {
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, 50*time.Millisecond) {
		visible, err := t.binlog.Visible(ctx)
		if err != nil || !visible.Before(at) {
			return err
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// probe is a row that a transaction changed: its lock is held until the commit
// is visible. Without columns the row is not known, and only a sweep finds it.
type probe struct {
	table   *table
	columns schema.Key
	key     string
	// xa commits may reach the engine after they are logged, and out of turn.
	xa bool
}

var (
	// anyTable stands in a probe for a change that may be in any followed table.
	anyTable = &table{}
	// noTable stands in one for changes that are known to be visible.
	noTable = &table{}
)

func (p probe) blind() bool { return p.columns == nil && p.table != noTable }

func (t *Tail) awaitProbe(ctx context.Context, p probe) error {
	if p.columns == nil {
		return nil
	}
	// Through a covering index the row's own lock would not be met.
	name := p.table.Name.SQL()
	query := "SELECT /* tidemark:fence */ * FROM " + name
	if len(p.table.Key) > 0 {
		query = "SELECT /* tidemark:fence */ 1 FROM " + name + p.table.ByKey()
	}
	query += " WHERE " + p.columns.In(p.columns.Of(name), []string{p.key}) + " LOCK IN SHARE MODE"
	for {
		if err := t.server.Query(ctx, query, func(conn.Row) error { return nil }); !conn.Locked(err) {
			return err
		}
	}
}

// probeQueue holds the probes that have not passed yet.
type probeQueue struct {
	mu      sync.Mutex
	waiting []*probe
}

// add keeps only the newest probe if commits are ordered, since it covers the
// others. A blind one comes with a doubt, whose reconcile settles it.
func (q *probeQueue) add(p probe, ordered bool) {
	if p.columns == nil {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if ordered && !p.xa {
		q.waiting = slices.DeleteFunc(q.waiting, func(earlier *probe) bool { return !earlier.xa })
	}
	q.waiting = append(q.waiting, &p)
}

func (q *probeQueue) upToNow() []*probe {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.waiting)
}

func (f *Feed) awaitProbes(ctx context.Context, probes []*probe) error {
	passed := map[*probe]bool{}
	defer func() {
		f.probes.mu.Lock()
		defer f.probes.mu.Unlock()
		f.probes.waiting = slices.DeleteFunc(f.probes.waiting, func(p *probe) bool { return passed[p] })
	}()
	for _, p := range probes {
		if err := f.awaitProbe(ctx, *p); err != nil {
			return err
		}
		passed[p] = true
	}
	return nil
}
