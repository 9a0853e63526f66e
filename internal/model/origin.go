package model

// Sparing says how far a sink may go to find that a write would change nothing.
type Sparing string

// The kinds of sparing. Their names are part of the Kafka event format.
const (
	// SpareNone is for loads, replays and repairs, which write whatever the index holds.
	SpareNone Sparing = ""
	// SpareRecent is for a change to a document's own row, which as a rule alters it. A put is
	// compared only with a write that the sink remembers.
	SpareRecent Sparing = "recent"
	// SpareAny is for a change to another table. The sink may fetch the document to compare it.
	SpareAny Sparing = "any"
)

// Origin is the change that made a document stale. The zero value is no change, but a job's own work.
type Origin struct {
	// Table is empty if it is not known.
	Table   string  `json:"table,omitempty"`
	Sparing Sparing `json:"sparing,omitempty"`
	// Vectors is for the lanes alone. No event has it.
	Vectors VectorWork `json:"vectors,omitzero"`
}

// Origin is that of the documents which the lookup finds.
func (l Lookup) Origin() Origin { return Origin{Table: l.Table, Sparing: SpareAny} }

// Origin is that of the documents which the search finds.
func (k KeySearch) Origin() Origin { return Origin{Table: k.Table, Sparing: SpareAny} }

// TableWork counts one table's changes, and what they cost one index. A document
// that several tables make stale at once counts for one of them.
type TableWork struct {
	// Changes are rows that were inserted, updated or deleted. Ignored are those of them that could alter no document.
	Changes int64 `json:"changes"`
	Ignored int64 `json:"ignored"`
	// Reconciles are the finished ones that its changes caused. The documents that they compared count below.
	Reconciles int64 `json:"reconciles"`
	// Read are documents that were read from MySQL. Each is then Written (or deleted), or Spared
	// because the index was right already, unless it fails or a later read overtakes it.
	Read    int64 `json:"read"`
	Written int64 `json:"written"`
	Spared  int64 `json:"spared"`
}

// Work has the counts of one index, by table.
type Work map[string]TableWork

// Add adds to a table's counts.
func (w Work) Add(table string, more TableWork) {
	sum := w[table]
	w[table] = TableWork{
		Changes: sum.Changes + more.Changes, Ignored: sum.Ignored + more.Ignored, Reconciles: sum.Reconciles + more.Reconciles,
		Read: sum.Read + more.Read, Written: sum.Written + more.Written, Spared: sum.Spared + more.Spared,
	}
}
