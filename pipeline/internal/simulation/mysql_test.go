package simulation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/replication"
	"github.com/tidemark/tidemark/watermark"
)

// flaw is what keeps a row out of the index.
type flaw int

const (
	sound flaw = iota
	refusedByIndex
	breaksQuery
	oversized
	flawCount
)

// popularBrand is used by more documents than any limit.
const popularBrand = 0

// row is one state of a document. Its zero value is a row that never existed.
type row struct {
	// Commit is the one that last changed the document, so states are ordered.
	Commit     int
	Brand, Tag int
	Flaw       flaw

	exists bool
	// since is the commit that made this state, which may have changed only updatedAt.
	since     int
	updatedAt string // "" is NULL
}

type commit struct {
	stale model.Stale
	// touched had only their updated_at changed.
	touched []string
	at      time.Time
}

// table is MySQL. Commits are logged at once and become visible later, in order.
type table struct {
	history         map[string][]row
	log             []commit
	visible, purged int
	visibleAt       time.Time
	shape           int
	byTime          bool
	lookupsFail     bool
	// takes counts the batches that feeds have handed out.
	takes int
}

func stamp(t time.Time) string { return t.UTC().Format(time.DateTime) }

func (t *table) ids() []string { return slices.Sorted(maps.Keys(t.history)) }

func (t *table) at(id string, commit int) row {
	for _, r := range slices.Backward(t.history[id]) {
		if r.since <= commit {
			return r
		}
	}
	return row{}
}

func (t *table) latest(id string) row { return t.at(id, len(t.log)) }

// set changes a document in the next commit.
func (t *table) set(id string, r row) {
	r.Commit, r.since = len(t.log)+1, len(t.log)+1
	t.history[id] = append(t.history[id], r)
}

// firstAbsence returns the first commit, from this one on, without the document.
func (t *table) firstAbsence(id string, from int) (int, bool) {
	if !t.at(id, from).exists {
		return from, true
	}
	for _, r := range t.history[id] {
		if r.Commit > from && !r.exists {
			return r.Commit, true
		}
	}
	return 0, false
}

func (w *world) commit(c commit, hiddenFor time.Duration) {
	t := &w.table
	c.at = time.Now()
	t.log = append(t.log, c)
	number := len(t.log)
	if at := c.at.Add(hiddenFor); at.After(t.visibleAt) {
		t.visibleAt = at
	}
	w.note("commit %d %v, hidden for %v", number, c.stale, time.Until(t.visibleAt))
	w.broadcast()
	if !t.visibleAt.After(c.at) {
		t.visible = number
		return
	}
	w.after(time.Until(t.visibleAt), func() {
		t.visible = max(t.visible, number)
		w.broadcast()
	})
}

func (w *world) put(id string, r row, hiddenFor time.Duration) {
	w.table.set(id, r)
	w.commit(commit{stale: model.Stale{IDs: []string{id}}}, hiddenFor)
}

func (w *world) renameBrand(brand int, hiddenFor time.Duration) {
	for _, id := range w.table.ids() {
		if r := w.table.latest(id); r.exists && r.Brand == brand {
			w.table.set(id, r)
		}
	}
	w.commit(commit{stale: model.Stale{Lookups: []model.Lookup{{Step: "brand", Values: []string{strconv.Itoa(brand)}}}}}, hiddenFor)
}

func position(commit int) model.Position {
	return model.Position{Server: "primary", Coordinates: watermark.Coordinates{File: "binlog.000001", Offset: uint64(commit)}}
}

type database struct{ *process }

func (d database) Connect(ctx context.Context, _ model.Position) (model.Source, error) {
	s := &source{process: d.process}
	return s, d.call(ctx, mysql, "Connect", func() error { s.shape = d.table.shape; return nil })
}

var primary = model.DatabaseID{Address: "mysql:3306", Database: "shop", Server: "primary"}

func (database) Configured() []model.DatabaseID { return []model.DatabaseID{primary} }
func (database) LeaveOut([]string)              {}

func (database) Identify(context.Context) []model.Identification {
	return []model.Identification{{DatabaseID: primary}}
}

func (s *source) Identify(ctx context.Context) ([]model.Identification, error) {
	return database{s.process}.Identify(ctx), nil
}

func (database) ConnectTo(_ context.Context, server, _ string, _ model.Position) (model.Source, error) {
	return nil, fmt.Errorf("mysql.servers has no %q", server)
}

func (*source) Separable([]model.Plan) map[string]string                  { return nil }
func (*source) Servers() []model.ServerHealth                             { return nil }
func (*source) Replication(context.Context) (replication.Channels, error) { return nil, nil }

type source struct {
	*process
	shape int
}

func (s *source) query(ctx context.Context, name string, serve func() error) error {
	return s.call(ctx, mysql, name, func() error {
		if s.shape != s.table.shape {
			return model.ErrReplan
		}
		return serve()
	})
}

func nothing() error { return nil }

func (s *source) Now(ctx context.Context) (time.Time, error) {
	return time.Now(), s.query(ctx, "Now", nothing)
}

func (s *source) Plan(ctx context.Context, _ string, _ model.Definition) (model.Plan, error) {
	return &plan{source: s}, s.query(ctx, "Plan", nothing)
}

func (s *source) Retention(context.Context) (time.Duration, error) { return 0, nil }

func (s *source) CheckSchema(ctx context.Context) error { return s.query(ctx, "CheckSchema", nothing) }
func (s *source) Close() error                          { return nil }

func (s *source) Busy(ctx context.Context) (why string, err error) {
	err = s.query(ctx, "Busy", func() error {
		if s.chance(s.flakiness) {
			why = "MySQL is busy"
		}
		return nil
	})
	return why, err
}

func (s *source) Follow(ctx context.Context, from model.Position, plans []model.Plan, _ map[string]model.Feed) (model.Feed, error) {
	f := &feed{source: s, plans: plans, ready: make(chan struct{}, 1), read: int(from.Offset)}
	return f, s.query(ctx, "Follow", func() error {
		if from.Server == "" {
			f.read = s.table.visible
		}
		f.taken = f.read
		return nil
	})
}

func (s *source) History(ctx context.Context, _ model.Plan, span model.Span, from model.Position, visit func(model.Changes) error) error {
	var log []commit
	if err := s.query(ctx, "History", func() error { log = s.table.log[:s.table.visible]; return nil }); err != nil {
		return err
	}
	for i := int(from.Offset); i < len(log); i++ {
		if log[i].at.Before(span.From) || log[i].at.After(span.To) {
			continue
		}
		if err := visit(model.Changes{Stale: []model.Stale{log[i].stale}, Position: position(i + 1)}); err != nil {
			return err
		}
	}
	return nil
}

type plan struct {
	*source
	scanning bool
}

func (p *plan) Shape() string             { return fmt.Sprint("shape ", p.shape) }
func (p *plan) Fields() []model.Field     { return nil }
func (p *plan) Notices() []model.Finding  { return nil }
func (p *plan) ScansByTime() bool         { return p.table.byTime }
func (p *plan) Columns() model.ColumnSets { return nil }
func (p *plan) Estimate() int64           { return 0 }
func (p *plan) SetScanning(on bool)       { p.locked(func() { p.scanning = on }) }

func (p *plan) LoadsByTime() bool                { return p.table.byTime }
func (p *plan) Depth() int                       { return 1 }
func (p *plan) Dependencies() []model.Dependency { return []model.Dependency{{Table: "items"}} }

// The table is one shard without a name, on a server that is up.
func (p *plan) Roster() model.Roster                       { return model.Roster{{Shape: p.Shape()}} }
func (p *plan) Recall(context.Context, model.Roster) error { return nil }
func (p *plan) Gaps() model.Gaps                           { return model.Gaps{} }
func (p *plan) OnMiss(func())                              {}
func (p *plan) WatchForDrops([]model.Shard)                {}
func (p *plan) Departed() []model.Shard                    { return nil }
func (p *plan) Only([]model.Shard) model.Plan              { return p }
func (p *plan) ServerOf(string) string                     { return "" }
func (p *plan) SharesIDs() bool                            { return false }

func (p *plan) Duplicates(context.Context, int, func(int) error, func([]string) error) error {
	return nil
}

func (p *plan) Read(ctx context.Context, ids []string) ([]model.Document, error) {
	documents := make([]model.Document, len(ids))
	return documents, p.query(ctx, "Read", func() (err error) {
		if len(ids) > 1 && p.chance(p.flakiness) {
			return model.ErrBatchTooLarge
		}
		for i, id := range ids {
			switch r := p.table.at(id, p.table.visible); {
			case !r.exists:
			case r.Flaw == breaksQuery:
				return &model.RowError{Err: errors.New("value out of range")}
			case r.Flaw == oversized:
				documents[i].Failure = "too large"
			default:
				if documents[i].Body, err = json.Marshal(r); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// ReadRange can be held after its rows are read, under the name "RangeRead".
func (p *plan) ReadRange(ctx context.Context, page model.Page) ([]model.Document, error) {
	documents, err := p.Read(ctx, page.IDs)
	return documents, cmp.Or(err, p.query(ctx, "RangeRead", nothing))
}

func (p *plan) Split(ctx context.Context, parts int) (places []watermark.Row, err error) {
	err = p.query(ctx, "Split", func() error {
		ids := p.table.ids()
		for part := 1; part < parts && len(ids) >= parts; part++ {
			places = append(places, watermark.Row{Key: ids[part*len(ids)/parts]})
		}
		return nil
	})
	return places, err
}

func (p *plan) Absent(ctx context.Context, ids []string) (absent []string, err error) {
	err = p.query(ctx, "Absent", func() error {
		absent = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return p.table.at(id, p.table.visible).exists })
		return nil
	})
	return absent, err
}

func (p *plan) Resolve(ctx context.Context, lookup model.Lookup, cursor *watermark.Cursor, limit int) (ids []string, err error) {
	err = p.query(ctx, "Resolve", func() error {
		if cursor == nil && slices.Contains(lookup.Values, strconv.Itoa(popularBrand)) {
			ids = make([]string, limit)
			return nil
		}
		if p.table.lookupsFail {
			return &model.RowError{Err: errors.New("value out of range")}
		}
		for _, id := range p.table.ids() {
			r := p.table.at(id, p.table.visible)
			if r.exists && slices.Contains(lookup.Values, strconv.Itoa(r.Brand)) && (cursor == nil || cursor.After == nil || id > cursor.After.Key) {
				ids = append(ids, id)
			}
		}
		return nil
	})
	return ids, err
}

func (p *plan) Clock(ctx context.Context) (watermark.Clock, error) {
	return watermark.Clock{Now: time.Now()}, p.query(ctx, "Clock", nothing)
}

func (p *plan) Window(ctx context.Context, span model.Span) (watermark.Cursor, error) {
	return watermark.Cursor{Phase: watermark.Window, From: span.From, To: span.To}, p.query(ctx, "Window", nothing)
}

func (p *plan) Scan(ctx context.Context, c watermark.Cursor, limit int) (rows []watermark.Row, err error) {
	order := func(a, b watermark.Row) int {
		if c.Phase == watermark.Latest {
			a, b = b, a
		}
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Key, b.Key))
	}
	err = p.query(ctx, "Scan", func() error {
		for id := range p.table.history {
			r := p.table.at(id, p.table.visible)
			place, wanted := watermark.Row{Key: id}, r.exists
			switch c.Phase {
			case watermark.Window, watermark.Latest:
				place.Time = r.updatedAt
				wanted = wanted && r.updatedAt != "" && (c.From.IsZero() || r.updatedAt >= stamp(c.From)) && (c.To.IsZero() || r.updatedAt < stamp(c.To))
			case watermark.Undated:
				wanted = wanted && r.updatedAt == ""
			}
			if wanted && (c.After == nil || order(place, *c.After) > 0) && (c.Through == nil || id <= c.Through.Key) {
				rows = append(rows, place)
			}
		}
		return nil
	})
	slices.SortFunc(rows, order)
	return rows[:min(limit, len(rows))], err
}

type feed struct {
	*source
	plans       []model.Plan
	ready       chan struct{}
	read, taken int
	stale       []model.Stale
}

func (f *feed) Ready() <-chan struct{} { return f.ready }

func (f *feed) Run(ctx context.Context) error {
	for {
		if err := f.until(ctx, func() bool { return f.read < len(f.table.log) }); err != nil {
			return err
		}
		if err := f.query(ctx, "Dump", f.collect); err != nil && !errors.Is(err, errNetwork) {
			return err
		} else if err != nil {
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (f *feed) collect() error {
	for limit := f.read + 8; f.read < min(limit, len(f.table.log)); f.read++ {
		c := f.table.log[f.read]
		if f.read < f.table.purged {
			c = commit{stale: model.Stale{Doubt: "the binlog was purged"}}
		}
		if f.stale == nil {
			f.stale = make([]model.Stale, len(f.plans))
		}
		for i, p := range f.plans {
			s := &f.stale[i]
			s.IDs = append(s.IDs, c.stale.IDs...)
			s.Lookups = append(s.Lookups, c.stale.Lookups...)
			s.Holders = append(s.Holders, c.stale.Holders...)
			s.Doubt = cmp.Or(s.Doubt, c.stale.Doubt)
			if p.(*plan).scanning {
				s.IDs = append(s.IDs, c.touched...)
			}
		}
	}
	select {
	case f.ready <- struct{}{}:
	default:
	}
	f.broadcast()
	return nil
}

func (f *feed) Take() model.Changes {
	f.mu.Lock()
	defer f.mu.Unlock()
	changes := model.Changes{Stale: f.stale, Position: position(f.read)}
	if last := f.read; last > f.taken {
		changes.Committed = f.table.log[f.taken].at
		var locked time.Duration // the probed row, by someone's long transaction
		if f.chance(f.flakiness) {
			locked = 2 * time.Second
		}
		changes.Fence = func(ctx context.Context) error {
			if err := errors.Join(sleep(ctx, locked), f.until(ctx, func() bool { return f.table.visible >= last })); err != nil {
				return err
			}
			return f.query(ctx, "Fence", nothing)
		}
	}
	f.table.takes++
	f.stale, f.taken = nil, f.read
	return changes
}

func (f *feed) CatchUp(ctx context.Context, _ bool) error {
	var goal int
	f.locked(func() { goal = f.table.visible })
	if err := f.query(ctx, "CatchUp", nothing); err != nil {
		return err
	}
	return f.until(ctx, func() bool { return f.read >= goal })
}

func (f *feed) Settle(ctx context.Context) error {
	var goal int
	f.locked(func() { goal = len(f.table.log) })
	if err := f.query(ctx, "Settle", nothing); err != nil {
		return err
	}
	return f.until(ctx, func() bool { return f.table.visible >= goal })
}
