package watch

import "maps"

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

// untested has the effects of like changes, until it is known whether they matter.
type untested struct {
	set     *StaleSet
	plan    int
	changes int
	values  map[effectValue]struct{}
}

type effectValue struct {
	effect *Effect
	value  string
}

// Add implements Gatherer.
func (u *untested) Add(_ int, effect *Effect, value []byte) {
	known := len(u.values)
	u.values[effectValue{effect, string(value)}] = struct{}{}
	u.set.size += len(u.values) - known
}

// IfItMatters returns where a change's effects go. They join the set at Take, unless Sift has found that they need not.
func (s *StaleSet) IfItMatters(plan int, c Change) Gatherer {
	u := s.untestedOf(plan, c)
	u.changes++
	return u
}

func (s *StaleSet) untestedOf(plan int, c Change) *untested {
	u := s.untested[c]
	if u == nil {
		if s.untested == nil {
			s.untested = map[Change]*untested{}
		}
		u = &untested{set: s, plan: plan, values: map[effectValue]struct{}{}}
		s.untested[c] = u
		s.size += 1 + (len(c.Before)+len(c.After)+len(c.OldValues)+len(c.NewValues))/bytesPerValue
	}
	return u
}

func (s *StaleSet) mergeUntested(other *StaleSet) {
	for c, theirs := range other.untested {
		own := s.untestedOf(theirs.plan, c)
		known := len(own.values)
		maps.Copy(own.values, theirs.values)
		own.changes, s.size = own.changes+theirs.changes, s.size+len(own.values)-known
	}
}

// admitUntested takes every change that is left for one that matters.
func (s *StaleSet) admitUntested() {
	for _, u := range s.untested {
		for v := range u.values {
			s.Add(u.plan, v.effect, []byte(v.value))
		}
	}
	s.untested = nil
}
