package model

// Absent reports whether MySQL has no such document, not even one that has expired or cannot be built.
func (d Document) Absent() bool { return d.Body == nil && !d.Expired && d.Failure == "" }

// Absence is why MySQL has no document for an id. It holds only what a query has shown.
type Absence struct {
	// Table has the id's row. It is "" if none has.
	Table string `json:"table,omitempty"`
	// Exclusions are the parts of the definition that leave that row out.
	Exclusions []Exclusion `json:"exclusions,omitempty"`
	// Searched are the tables that could have the id, if none has.
	Searched []string `json:"searched,omitempty"`
	// OtherID is that of a row whose key MySQL finds equal, though it is spelled otherwise.
	OtherID string `json:"other_id,omitempty"`
	// IDForms describe the index's ids, if no row could have this one.
	IDForms []string `json:"id_forms,omitempty"`
	// Error is why the search for a reason ended early.
	Error string `json:"error,omitempty"`
}

// ExclusionKind is the way in which a row is left out.
type ExclusionKind string

// The kinds of exclusion.
const (
	FailsCondition ExclusionKind = "condition"
	LacksJoinedRow ExclusionKind = "join"
	FailsHaving    ExclusionKind = "having"
	// Dropped: MySQL gives the document, and an ingest pipeline drops it.
	Dropped ExclusionKind = "ingest_pipeline"
)

// Exclusion is a part of a definition that leaves a row out.
type Exclusion struct {
	Kind ExclusionKind `json:"kind"`
	// Key is its place in the index's definition, such as select or include.brand.where.
	Key string `json:"key"`
	SQL string `json:"sql,omitempty"`
	// After has the earlier conditions, if only rows that pass those were tried.
	After string `json:"after,omitempty"`
}
