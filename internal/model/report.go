package model

// Report is the result of comparing a table with an index.
type Report struct {
	Checked  int64 `json:"checked"`
	Missing  int64 `json:"missing"`
	Stale    int64 `json:"stale"`
	Orphaned int64 `json:"orphaned"`
	// Unrepairable counts those of the differences that have a Reason: writing them again does not help.
	Unrepairable int64        `json:"unrepairable,omitempty"`
	Samples      []Difference `json:"samples,omitempty"`
	// Fields is filled in by a comparison with another index, the most frequent first.
	Fields []FieldReport `json:"fields,omitempty"`
}

// FieldReport counts the stale documents that differ in one field.
type FieldReport struct {
	Path    string        `json:"path"`
	Count   int64         `json:"count"`
	Samples []FieldSample `json:"samples"`
}

// FieldSample holds each side's value as JSON text, cut short if it is long. A side that lacks the field has "".
type FieldSample struct {
	ID    string `json:"id"`
	MySQL string `json:"mysql"`
	Index string `json:"index"`
}

// Differences is the number of documents that are wrong.
func (r Report) Differences() int64 { return r.Missing + r.Stale + r.Orphaned }

// DifferenceKind is the way in which a document is wrong.
type DifferenceKind string

// The kinds of difference.
const (
	Missing  DifferenceKind = "missing"
	Outdated DifferenceKind = "stale"
	Orphaned DifferenceKind = "orphaned"
)

// Difference is one wrong document.
type Difference struct {
	ID   string         `json:"id"`
	Kind DifferenceKind `json:"kind"`
	// Fields are the paths that differ in a stale document.
	Fields []string `json:"fields,omitempty"`
	// Reason is set when the document cannot be built, or never comes out the same.
	Reason string `json:"reason,omitempty"`
}
