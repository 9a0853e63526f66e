package watch

import (
	"maps"

	"github.com/tidemark/tidemark/internal/model"
)

// bytesPerValue is how much of an image counts as one value of a StaleSet.
const bytesPerValue = 256

// Gatherer takes the encoded values of effects.
type Gatherer interface {
	Add(plan int, effect *Effect, value []byte)
}

// Change is a change to a row, as far as its RowTest looks at it. The images are of package rowimage.
type Change struct {
	Test *RowTest
	// Existed is false for an insert, and Exists for a delete.
	Existed, Exists bool
	// Before and After have the columns of the conditions.
	Before, After string
	// Altered is set if the change matters in a row that passes, whatever its values.
	Altered bool
	// OldValues and NewValues have the columns of the values. They are empty unless those have changed.
	OldValues, NewValues string
}

// Untested has the effects of like changes, until it is known whether they matter.
type Untested struct {
	set      *StaleSet
	plan     int
	change   Change
	values   map[effectValue]struct{}
	harmless bool
}

type effectValue struct {
	effect *Effect
	value  string
}

// Add implements Gatherer.
func (u *Untested) Add(_ int, effect *Effect, value []byte) {
	known := len(u.values)
	u.values[effectValue{effect, string(value)}] = struct{}{}
	u.set.size += len(u.values) - known
}

// IfItMatters returns where a change's effects go. They join the set at Take, unless Sift has found that they need not.
func (s *StaleSet) IfItMatters(plan int, c Change) *Untested {
	u := s.untested[c]
	if u == nil {
		if s.untested == nil {
			s.untested = map[Change]*Untested{}
		}
		u = &Untested{set: s, plan: plan, change: c, values: map[effectValue]struct{}{}}
		s.untested[c] = u
		s.size += 1 + (len(c.Before)+len(c.After)+len(c.OldValues)+len(c.NewValues))/bytesPerValue
	}
	return u
}

func (s *StaleSet) mergeUntested(other *StaleSet) {
	for c, theirs := range other.untested {
		own := s.IfItMatters(theirs.plan, c)
		known := len(own.values)
		maps.Copy(own.values, theirs.values)
		s.size += len(own.values) - known
	}
	s.mergeRows(&s.rows, &other.rows)
}

// admitUntested takes every change for one that matters, unless it is known to be harmless.
func (s *StaleSet) admitUntested() {
	for _, u := range s.untested {
		if u.harmless {
			continue
		}
		for v := range u.values {
			s.Add(u.plan, v.effect, []byte(v.value))
		}
	}
	s.untested, s.rows = nil, awaitingRows{}
}

// awaitingRows counts changed rows by the tests that they await. A plan may use a table several times,
// and a row is ignored only if each use finds it harmless. So this is a tree, with a level for each test.
type awaitingRows struct {
	count int64
	next  map[*Untested]*awaitingRows
}

// CountRow counts a changed row that matters to a plan only if one of some tests says so. They must be the set's own.
func (s *StaleSet) CountRow(tests []*Untested) {
	rows := &s.rows
	for _, u := range tests {
		rows = s.alsoAwaiting(rows, u)
	}
	rows.count++
}

func (s *StaleSet) alsoAwaiting(rows *awaitingRows, u *Untested) *awaitingRows {
	if rows.next == nil {
		rows.next = map[*Untested]*awaitingRows{}
	}
	if rows.next[u] == nil {
		rows.next[u] = &awaitingRows{}
		if rows != &s.rows {
			s.size++
		}
	}
	return rows.next[u]
}

func (s *StaleSet) mergeRows(own, theirs *awaitingRows) {
	own.count += theirs.count
	for u, rows := range theirs.next {
		s.mergeRows(s.alsoAwaiting(own, s.untested[u.change]), rows)
	}
}

func (s *StaleSet) countIgnored(harmless *awaitingRows) {
	for u, rows := range harmless.next {
		if !u.harmless {
			continue
		}
		g := s.of(u.plan)
		if g.work == nil {
			g.work = model.Work{}
		}
		g.work.Add(u.change.Test.table.Name.String(), model.TableWork{Ignored: rows.count})
		s.countIgnored(rows)
	}
}
