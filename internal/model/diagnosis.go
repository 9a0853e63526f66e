package model

// Unknown is the verdict of a Diagnosis if a side could not be read.
const Unknown = "unknown"

// Diagnosis is an Inspection with the reasons for what it lacks.
type Diagnosis struct {
	Inspection
	// Absence is set if there should be no document.
	Absence *Absence `json:"absence,omitempty"`
	// MySQLError and IndexError say why a side could not be read.
	MySQLError string `json:"mysql_error,omitempty"`
	IndexError string `json:"index_error,omitempty"`
	// ByFile is set if no live generation was found, so that MySQL's side was built by the configured definition.
	ByFile bool `json:"by_file,omitempty"`
}

// Differs reports whether the verdict is a DifferenceKind.
func (d Diagnosis) Differs() bool {
	return d.Verdict == string(Missing) || d.Verdict == string(Outdated) || d.Verdict == string(Orphaned)
}
