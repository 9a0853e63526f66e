package tablestatus

import (
	"encoding/json"
	"strconv"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

var (
	items  = &schema.Table{Name: schema.Name{Database: "shop", Table: "items"}, Engine: "INNODB", Transactional: true}
	before = model.TableStatus{Created: 100, Updated: 200, Rows: 50, NextID: 51}
)

func reading(at int64, status model.TableStatus, tables ...*schema.Table) Reading {
	r := Reading{Began: at, Ended: at, Tables: map[schema.Name]model.TableStatus{}}
	for _, t := range tables {
		r.Tables[t.Name] = status
	}
	return r
}

// resumed returns the tracker of a later term, which knows only what a checkpoint holds.
func resumed(t *testing.T, tracker *Tracker) *Tracker {
	t.Helper()
	text, err := json.Marshal(tracker.Stored())
	var stored model.TableStatuses
	if err != nil || json.Unmarshal(text, &stored) != nil || len(text) > 1000 {
		t.Fatalf("want a small checkpoint that reads back: %s, %v", text, err)
	}
	return NewTracker(&conn.Server{}, tracker.Tables(), &stored)
}

func check(tracker *Tracker, counters Counters, r Reading) []Finding {
	c := tracker.Begin()
	c.Cover()
	c.Counters, c.Reading = counters, r
	return c.Finish()
}

func TestOnlyWhatTheLogDoesNotExplainIsFound(t *testing.T) {
	type status = model.TableStatus
	type counts = model.DDLCounts
	counted := func(c counts) Counters { return Counters{DDLCounts: c} }
	nothing := func(*Tracker, *Entry) {}
	altered := func(t *Tracker, e *Entry) { t.NoteDDL(1005, counts{Alters: 1}); e.NoteRedefined(1005, true) }
	indirect := func(_ *Tracker, e *Entry) { e.NoteIndirect(1005) }
	for name, c := range map[string]struct {
		logged   func(*Tracker, *Entry)
		counters Counters
		now      status
		found    bool
	}{
		"logged ALTER":                                 {altered, counted(counts{Alters: 1}), status{Created: 1005, Rows: 50}, false},
		"logged ALTER, then a restore":                 {altered, counted(counts{Alters: 1}), status{Created: 1008, Rows: 50}, true},
		"a restore, then logged ALTER":                 {altered, counted(counts{Alters: 1, Drops: 1}), status{Created: 1005, Rows: 50}, true},
		"a swap, then logged ALTER":                    {altered, counted(counts{Alters: 1, Renames: 1}), status{Created: 1005, Rows: 1e9}, true},
		"logged ALTER, and a restart":                  {altered, Counters{Started: 1002}, status{Created: 1005, Rows: 50}, true},
		"too large to restore meanwhile":               {altered, counted(counts{Alters: 1, Drops: 1}), status{Created: 1005, Rows: 1e9}, false},
		"a far lower estimate, and another's TRUNCATE": {nothing, counted(counts{Truncates: 1}), status{Created: 100, Updated: 200, Rows: 2, NextID: 51}, false},
		"an unlogged TRUNCATE":                         {nothing, counted(counts{Truncates: 1}), status{Created: 100, NextID: 51}, true},
		"another table's DROP":                         {nothing, counted(counts{Drops: 1}), before, false},
		"a new estimate, and another table's TRUNCATE": {nothing, counted(counts{Truncates: 1}), status{Created: 100, Updated: 200, Rows: 47, NextID: 51}, false},
		"another table's TRUNCATE":                     {nothing, counted(counts{Truncates: 1}), before, false},
		"evicted from InnoDB's cache":                  {nothing, Counters{}, status{Created: 100, Rows: 48, NextID: 51}, false},
		"the server restarted":                         {nothing, Counters{Started: 1002, DDLCounts: counts{Alters: 9}}, status{Created: 100, NextID: 51}, false},
		"TRUNCATE, then a restart":                     {nothing, Counters{Started: 1002}, status{Created: 100, NextID: 1}, true},
		"a harmless neighbour":                         {indirect, Counters{}, before, false},
		"a transaction that began long":                {indirect, Counters{}, status{Created: 100, Updated: 900, Rows: 50, NextID: 51}, true},
		"a neighbour, then a restart":                  {indirect, Counters{Started: 1007}, status{Created: 100, Rows: 50, NextID: 51}, true},
		"logged deletes, and another table's TRUNCATE": {
			func(_ *Tracker, e *Entry) { e.NoteWrite(1005, -50) }, counted(counts{Truncates: 1}), status{Created: 100, Updated: 1005, NextID: 51}, false,
		},
	} {
		tracker := NewTracker(&conn.Server{}, []*schema.Table{items}, nil)
		tracker.Adopt(Counters{}, reading(1000, before, items))
		c.logged(tracker, tracker.Entry(items.Name))
		tracker = resumed(t, tracker)
		if found := check(tracker, c.counters, reading(1010, c.now, items)); len(found) > 0 != c.found {
			t.Errorf("%s: found %v", name, found)
		}
		if again := check(resumed(t, tracker), c.counters, reading(1020, c.now, items)); len(again) > 0 {
			t.Errorf("%s: found again %v", name, again)
		}
	}
}

func TestATruncateIsFoundWhereItKeepsTheTimeOfTheLastWrite(t *testing.T) {
	for name, server := range map[string]*conn.Server{"MariaDB": {MariaDB: true}, "MySQL 5.7": {MySQL57: true}} {
		status := model.TableStatus{Created: 100, Updated: 200, Rows: 50}
		tracker := NewTracker(server, []*schema.Table{items}, nil)
		tracker.Adopt(Counters{}, reading(1000, status, items))
		status.Rows = 0
		if found := check(tracker, Counters{DDLCounts: model.DDLCounts{Truncates: 1}}, reading(1010, status, items)); len(found) != 1 {
			t.Errorf("%s: found %v", name, found)
		}
	}
}

// A neighbour truncates a temporary table during every check, and the log is read on while the server is asked.
func TestWritesAfterTheReadingAreNoSignOfATruncate(t *testing.T) {
	tracker := NewTracker(&conn.Server{}, []*schema.Table{items}, nil)
	tracker.Adopt(Counters{}, reading(1000, model.TableStatus{Created: 100}, items))
	for i, step := range []struct {
		read   model.TableStatus
		gained int64
	}{
		{model.TableStatus{Created: 100}, 50},
		{model.TableStatus{Created: 100, Updated: 1001, Rows: 50}, -50},
		{model.TableStatus{Created: 100, Updated: 1002}, 0},
	} {
		at, c := 1001+int64(i), tracker.Begin()
		c.Counters.Truncates = 1 + int64(i)
		c.Cover()
		c.Reading = reading(at, step.read, items)
		tracker.Entry(items.Name).NoteWrite(at, step.gained)
		if found := c.Finish(); len(found) > 0 {
			t.Fatalf("check %d found %v", i, found)
		}
	}
}

func TestOneOfManyShardsIsFoundFromASmallCheckpoint(t *testing.T) {
	var shards []*schema.Table
	for i := range maxStored + 1 {
		shards = append(shards, &schema.Table{Name: schema.Name{Database: "shop", Table: strconv.Itoa(i)}, Transactional: true})
	}
	tracker := NewTracker(&conn.Server{}, shards, nil)
	tracker.Adopt(Counters{}, reading(1000, before, shards...))
	tracker = resumed(t, tracker)
	now := reading(2000, before, shards...)
	now.Tables[shards[7].Name] = model.TableStatus{Created: 1500}
	tracker.Adopt(Counters{}, now)
	if found := check(tracker, Counters{}, now); len(found) != 1 || found[0].Table != shards[7].Name {
		t.Errorf("found %v", found)
	}

	// Another is restored and then altered, which ends the term.
	tracker.NoteDDL(2001, model.DDLCounts{Alters: 1})
	tracker.Entry(shards[8].Name).NoteRedefined(2001, true)
	tracker = resumed(t, tracker)
	now.Tables[shards[8].Name] = model.TableStatus{Created: 2001}
	counters := Counters{DDLCounts: model.DDLCounts{Alters: 1, Drops: 1}}
	tracker.Adopt(counters, now)
	if found := check(tracker, counters, now); len(found) != 1 || found[0].Table != shards[8].Name {
		t.Errorf("after an ALTER TABLE, found %v", found)
	}
}
