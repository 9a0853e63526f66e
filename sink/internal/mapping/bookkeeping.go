package mapping

import "github.com/tidemark/tidemark/internal/bookkeeping"

// bookkeepingMapping stores each member, since _source lacks them and comparisons read them back.
func bookkeepingMapping() Mapping {
	return Mapping{Properties: map[string]Mapping{
		bookkeeping.KeysMember:     OfType("long").with("store", "true").with("doc_values", "false"),
		bookkeeping.VectorsMember:  OfType("binary").with("store", "true"),
		bookkeeping.PendingMember:  OfType("long").with("store", "true"),
		bookkeeping.BackfillMember: OfType("long").with("store", "true"),
	}}
}

// HasBookkeeping reports whether an index's mapping has the bookkeeping field.
func (m Mapping) HasBookkeeping() bool {
	return m.Properties[bookkeeping.Field].Properties[bookkeeping.KeysMember].Parameters.Text("store") == "true"
}
