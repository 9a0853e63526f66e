package model

// Unknown is the verdict of an Inspection if a side could not be read.
const Unknown = "unknown"

// Inspection is one document as MySQL and the index have it now.
type Inspection struct {
	// Verdict is equal, absent, expired, Unknown, or a DifferenceKind.
	Verdict string `json:"verdict"`
	// Reason is set when the document cannot be built.
	Reason string           `json:"reason,omitempty"`
	Fields []InspectedField `json:"fields"`
	// Failure is why the document is listed as a failure, if it is.
	Failure string `json:"failure,omitempty"`
	// Filter is the part of the definition that leaves out a row which MySQL has.
	Filter string `json:"filter,omitempty"`
	// VectorPending is set if the document waits for the model. That is no difference.
	VectorPending bool `json:"vector_pending,omitempty"`
	// VectorRefused is set if the model has refused one of its texts. If no field differs, that is the Reason.
	VectorRefused bool `json:"vector_refused,omitempty"`
	// Absence is set if there should be no document.
	Absence *Absence `json:"absence,omitempty"`
	// MySQLError and IndexError say why a side could not be read.
	MySQLError string `json:"mysql_error,omitempty"`
	IndexError string `json:"index_error,omitempty"`
	// ByFile is set if no live generation was found, so that MySQL's side was built by the configured definition.
	ByFile bool `json:"by_file,omitempty"`
}

// Differs reports whether the verdict is a DifferenceKind.
func (i Inspection) Differs() bool {
	return i.Verdict == string(Missing) || i.Verdict == string(Outdated) || i.Verdict == string(Orphaned)
}

// InspectedField holds each side's value as JSON text, so that a number keeps
// every digit. A side that lacks the field has "".
type InspectedField struct {
	Path    string `json:"path"`
	MySQL   string `json:"mysql"`
	Index   string `json:"index"`
	Differs bool   `json:"differs"`
}
