package model

import "slices"

// Bookkeeping says whether a definition's documents have the bookkeeping field. An index
// gets it when it is created or never, because what _source leaves out cannot be changed.
type Bookkeeping string

// The choices. The zero value is no such field.
const (
	// BookkeepingKept is stored with a generation whose index has the field.
	BookkeepingKept Bookkeeping = "kept"
	// BookkeepingIfNeeded leaves it to the plan, for an index that does not exist yet. It is never stored.
	BookkeepingIfNeeded Bookkeeping = "if_needed"
)

// ForNewIndex returns the definition as a generation that was created now would be planned.
func (d Definition) ForNewIndex() Definition {
	d.Bookkeeping = BookkeepingIfNeeded
	return d
}

// BookkeepingOf returns what an index with the fields has.
func BookkeepingOf(fields []Field) Bookkeeping {
	if slices.ContainsFunc(fields, func(f Field) bool { return f.Kind == FieldBookkeeping }) {
		return BookkeepingKept
	}
	return ""
}
