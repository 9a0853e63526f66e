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
	"strings"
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
	// Commit is the one that first gave the document this content.
	Commit     int
	Brand, Tag int
	Flaw       flaw

	exists bool
	// changed is the commit that last changed the document, so states are ordered. It is Commit unless that undid another.
	changed int
	// since is the commit that made this state, which may have changed only updatedAt.
	since     int
	updatedAt string // "" is NULL
}

type commit struct {
	stale model.Stale
	// touched had only their updated_at changed.
	touched []string
	// joined is set if the stale ids come from another table than the root.
	joined bool
	at     time.Time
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

	// servers is just "" unless there are several. Each holds one shard.
	servers []string
	// shardShapes counts the times that each server's shard was altered, and away has the servers that are down.
	shardShapes map[string]int
	away        map[string]bool
	// layout rises with every change of those two.
	layout int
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
	r.Commit, r.changed, r.since = len(t.log)+1, len(t.log)+1, len(t.log)+1
	t.history[id] = append(t.history[id], r)
}

// firstAbsence returns the first commit, from this one on, without the document.
func (t *table) firstAbsence(id string, from int) (int, bool) {
	if !t.at(id, from).exists {
		return from, true
	}
	for _, r := range t.history[id] {
		if r.changed > from && !r.exists {
			return r.changed, true
		}
	}
	return 0, false
}

// firstShowing returns the first commit, from this one on, that gave the document the content of a row.
func (t *table) firstShowing(id string, content row, from int) (int, bool) {
	for _, r := range t.history[id] {
		if r.changed >= from && r.Commit == content.Commit {
			return r.changed, true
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

func position(server string, commit int) model.Position {
	return model.Position{Server: identityOf(server), Coordinates: watermark.Coordinates{File: "binlog.000001", Offset: uint64(commit)}}
}

// source is the servers as one term, or one delegate, has found them.
type source struct {
	*process
	up, down []string
	shape    int
	// shardShapes is the table's at that time, and layout too.
	shardShapes map[string]int
	layout      int
}

func (*source) Replication(context.Context) (replication.Channels, error) { return nil, nil }

func (s *source) query(ctx context.Context, name string, serve func() error) error {
	return s.call(ctx, mysql, name, func() error {
		if s.shape != s.table.shape || s.layout != s.table.layout {
			return model.ErrReplan
		}
		return serve()
	})
}

func nothing() error { return nil }

func (s *source) Now(ctx context.Context) (time.Time, error) {
	return time.Now(), s.query(ctx, "Now", nothing)
}

func (s *source) Plan(ctx context.Context, _ string, definition model.Definition) (model.Plan, error) {
	return &plan{source: s, routed: definition.Routed(), place: -1, scanned: s.table.servers, onMiss: func() {}}, s.query(ctx, "Plan", nothing)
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

type plan struct {
	*source
	scanning, routed bool
	// place is the plan's in the feed, or -1.
	place int
	// scanned has the servers that a scan covers, and kept the last roster's shards on those that are down.
	scanned []string
	kept    model.Roster
	onMiss  func()
}

func (p *plan) Shape() string             { return fmt.Sprint("shape ", p.shape) }
func (p *plan) Fields() []model.Field     { return nil }
func (p *plan) Notices() []model.Finding  { return nil }
func (p *plan) ScansByTime() bool         { return p.table.byTime }
func (p *plan) Columns() model.ColumnSets { return nil }
func (p *plan) Estimate() int64           { return 0 }

func (p *plan) Recount(context.Context) error { return nil }

func (p *plan) SetScanning(on bool) { p.locked(func() { p.scanning = on }) }

func (p *plan) LoadsByTime() bool                { return p.table.byTime && !p.table.several() }
func (p *plan) Depth() int                       { return 1 }
func (p *plan) Dependencies() []model.Dependency { return []model.Dependency{{Table: "items"}} }

func (p *plan) Read(ctx context.Context, ids []string) ([]model.Document, error) {
	documents := make([]model.Document, len(ids))
	p.passOver(p.table.serversOf(ids))
	return documents, p.stallable(ctx, "Read", func() (err error) {
		if len(ids) > 1 && p.chance(p.flakiness) {
			return model.ErrBatchTooLarge
		}
		for i, id := range ids {
			switch r := p.table.at(id, p.table.visible); {
			case p.isDown(id):
				documents[i].Unknown = "its server is down"
			case !r.exists:
			case r.Flaw == breaksQuery:
				return &model.RowError{Err: errors.New("value out of range")}
			case r.Flaw == oversized:
				documents[i].Failure = "too large"
			default:
				if p.routed {
					documents[i].Routing = strconv.Itoa(r.Brand)
				}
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
	p.passOver(p.table.serversOf(ids))
	err = p.query(ctx, "Absent", func() error {
		absent = slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
			return !p.scans(id) || p.table.at(id, p.table.visible).exists
		})
		return nil
	})
	return absent, err
}

func (p *plan) WhyAbsent(context.Context, string) model.Absence { return model.Absence{} }

func (p *plan) Resolve(ctx context.Context, lookup model.Lookup, cursor *watermark.Cursor, limit int) (ids []string, err error) {
	server, _, _ := strings.Cut(lookup.Shard, ":")
	if p.passOver([]string{server}) {
		return nil, nil
	}
	err = p.stallable(ctx, "Resolve", func() error {
		if cursor == nil && slices.Contains(lookup.Values, strconv.Itoa(popularBrand)) {
			ids = make([]string, limit)
			return nil
		}
		if p.table.lookupsFail {
			return &model.RowError{Err: errors.New("value out of range")}
		}
		for _, id := range p.table.ids() {
			r := p.table.at(id, p.table.visible)
			if r.exists && p.table.serverOf(id) == server && slices.Contains(lookup.Values, strconv.Itoa(r.Brand)) && (cursor == nil || cursor.After == nil || id > cursor.After.Key) {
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
	p.passOver(p.scanned)
	err = p.query(ctx, "Scan", func() error {
		for id := range p.table.history {
			r := p.table.at(id, p.table.visible)
			place, wanted := watermark.Row{Key: id}, r.exists && p.scans(id)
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
