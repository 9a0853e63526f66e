package tail

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/tablestatus"
	"github.com/tidemark/tidemark/source/internal/watch"
	"github.com/tidemark/tidemark/watermark"
)

// reader turns events into stale keys, and knows where to resume.
type reader struct {
	*Tail
	plans  int
	tables map[schema.Name]*table
	// functions has the stored functions of each plan.
	functions [][]schema.Name
	// span, if set, limits the reader to the changes of a past time.
	span *model.Span
	// The catalog shows all DDL before loadedAfter and none after planned. DDL on a followed table after loadedAfter
	// ends the term, so the catalog is right if the reader gets to planned. It is current from then on. Zero means never.
	loadedAfter, planned watermark.Coordinates
	current              bool
	// definitions counts the statements after loadedAfter which may have changed the catalog.
	definitions int

	statuses *tablestatus.Tracker
	// mergeable are the tables that a MERGE table can hold, and visible is whether the user can see some others.
	mergeable []*table
	visible   map[schema.Name]bool

	// boundary is the end of the last whole transaction, with gtids in place of its GTIDs.
	boundary model.Position
	gtids    *binlog.GTIDSet
	// reached is boundary too, but goes on past the 4 GiB at which reading can start.
	reached watermark.Coordinates

	stale watch.StaleSet
	// tester is used without the feed's lock, by whoever takes the changes.
	tester *watch.Tester
	// committed is the commit time of the first change in stale.
	committed time.Time
	tally     watch.Tally
	counts    rowCounts
	prepared  []*prepared
	commits   commits

	transaction
	awaited awaited
	walker  binlog.Walker
	merged  binlog.Image
	values  conn.Row
	encoded []byte
}

// transaction is the one being read.
type transaction struct {
	inside     bool
	gtid       binlog.GTID
	commitTime time.Time
	// at is the end of its latest event.
	at watermark.Coordinates
	// xa is set if it may end prepared, not committed.
	xa *prepared
	// altered is a followed table whose definition it changed.
	altered *table
}

func (t *Tail) newReader(plans []*plan.Plan, from model.Position) (*reader, error) {
	r := &reader{Tail: t, plans: len(plans), tables: map[schema.Name]*table{}, boundary: from, tester: watch.NewTester(t.log)}
	for i, p := range plans {
		r.functions = append(r.functions, p.Functions)
		for _, w := range p.Watches() {
			if r.tables[w.Table.Name] == nil {
				r.tables[w.Table.Name] = &table{Table: w.Table, family: familyOf(p.Shard, w.Table.Name)}
			}
			followed := r.tables[w.Table.Name]
			followed.watches = append(followed.watches, boundWatch{Watch: w, plan: i, scanning: p.Scanning})
		}
	}
	for _, followed := range r.tables {
		followed.setLayout(followed.storedLayout(from.Layouts))
	}
	r.publishLayouts()
	r.trackStatuses(nil)
	var err error
	r.gtids, err = binlog.ParseGTIDs(t.server, from.GTIDs)
	return r, err
}

func (r *reader) start() binlog.Start {
	return binlog.Start{Coordinates: r.boundary.Coordinates, GTIDs: r.gtids}
}

func (r *reader) publishLayouts() { r.boundary.Layouts = layoutsOf(r.tables) }

func (r *reader) lastBoundary() model.Position {
	position := r.boundary
	position.GTIDs = r.gtids.String()
	return position
}

func (r *reader) take() model.Changes { return r.sift(r.cut()) }

// cut returns all that has been read. The changes still lack what is stale.
func (r *reader) cut() (watch.StaleSet, model.Changes) {
	stale, changes := r.stale, model.Changes{Position: r.resumePosition(), Committed: r.committed}
	r.stale, r.committed = watch.StaleSet{}, time.Time{}
	return stale, changes
}

// sift completes what cut returned. It may ask MySQL, and the log can be read on meanwhile.
func (r *reader) sift(stale watch.StaleSet, changes model.Changes) model.Changes {
	stale.Sift(r.tester)
	changes.Stale = stale.Take(r.plans)
	return changes
}

// gathering returns where the present transaction's effects go.
func (r *reader) gathering() *watch.StaleSet {
	if r.xa != nil {
		return &r.xa.stale
	}
	if r.committed.IsZero() {
		r.committed = r.commitTime
	}
	return &r.stale
}

func (r *reader) reconcileAll(cause string) {
	for plan := range r.plans {
		r.gathering().RequestReconcile(plan, cause)
	}
}

func (r *reader) reconcileWatchers(t *table, cause string) {
	for _, w := range t.watches {
		r.gathering().RequestReconcile(w.plan, cause)
	}
}

// wanted reports whether a statement that began at a time belongs to the span.
// The log's times are whole seconds.
func (r *reader) wanted(began time.Time) bool {
	return r.span == nil || r.xa != nil ||
		r.notBeforeSpan() && (!began.After(r.span.To) || !r.commitTime.After(r.span.To.Add(time.Second)))
}

func (r *reader) notBeforeSpan() bool {
	return r.span == nil || !r.commitTime.Before(r.span.From.Add(-time.Second))
}

func (r *reader) handle(ctx context.Context, e *binlog.Event) error {
	r.at = e.At
	switch e.Kind {
	case binlog.RowChanges:
		t := r.tableOf(&e.Rows)
		if t == nil {
			return r.readUnfollowedRows(ctx, e)
		}
		if r.wanted(e.Time) {
			defer r.limitPrepared()
			return r.readRows(ctx, t, &e.Rows)
		}
	case binlog.Begin:
		r.transaction = transaction{inside: true, gtid: e.GTID, commitTime: e.Time, at: e.At}
		r.commits.begin(e.GTID)
	case binlog.End:
		r.commits.end(r.gtid, e.TwoPhase, e.At)
		return r.end(e.At)
	case binlog.Between:
		r.pass(e.At)
	case binlog.FileStart:
		return r.startFile(e)
	case binlog.EarlierGTIDs:
		if err := r.gtids.Merge(e.Text); err != nil {
			return err
		}
		r.boundary.UsesGTIDs = r.usesGTIDs
		r.pass(e.At)
	case binlog.Statement:
		return r.readStatement(ctx, e)
	case binlog.Incident:
		if r.wanted(e.Time) {
			r.reconcileAll(e.Text)
		}
	default:
		r.readXA(e)
	}
	return nil
}

// checkSameFile fails if the event starts a file that has only the name of the one being read.
func (r *reader) checkSameFile(e *binlog.Event) error {
	was := r.boundary
	if e.Kind == binlog.FileStart && was.File == e.At.File && was.FileCreated != 0 && was.FileCreated != uint32(e.Time.Unix()) {
		return fmt.Errorf("%w: %s is not the file of that name that was being read", binlog.ErrUnreadable, was.File)
	}
	return nil
}

func (r *reader) startFile(e *binlog.Event) error {
	if err := r.checkSameFile(e); err != nil {
		return err
	}
	r.transaction, r.boundary.FileCreated = transaction{at: e.At}, uint32(e.Time.Unix())
	r.pass(e.At)
	return nil
}

func (r *reader) end(at watermark.Coordinates) error {
	if r.xa != nil { // it committed in one phase
		r.commit(r.xa)
	}
	if r.gtid.Anonymous() {
		r.boundary.UsesGTIDs = false
	} else {
		r.gtids.Add(r.gtid)
	}
	altered := r.altered
	r.transaction = (transaction{at: at})
	if altered != nil {
		r.publishLayouts()
	}
	if altered != nil && r.mayBeNewer(at) {
		// reached stays behind, so no barrier passes on the old plan.
		r.setBoundary(at)
		return &model.AlteredError{Table: altered.Name.String()}
	}
	r.pass(at)
	return nil
}

// mayBeNewer reports whether an event may be newer than the catalog. Reading by
// GTID can skip the planned place, so being current is not the test.
func (r *reader) mayBeNewer(at watermark.Coordinates) bool {
	return r.loadedAfter.File != "" && r.loadedAfter.Before(at)
}

func (r *reader) setBoundary(at watermark.Coordinates) {
	if at.Offset <= math.MaxUint32 {
		r.boundary.Coordinates = at
	}
}

// pass moves to a place between two transactions.
func (r *reader) pass(at watermark.Coordinates) {
	r.setBoundary(at)
	r.reached = at
	if r.current || r.planned.File == "" || at.Before(r.planned) {
		return
	}
	r.current = true
	for t := range maps.Values(r.tables) {
		if t.known && !slices.Equal(t.layout, t.currentLayout()) {
			r.reconcileWatchers(t, fmt.Sprintf("the columns of %s changed in a way that the binlog does not explain", t.Name))
		}
		t.setLayout(t.currentLayout())
	}
	r.publishLayouts()
}
