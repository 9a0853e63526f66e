package model

import "time"

// Evidence is what the log says about changes whose documents cannot be named. Where
// triggers share a job, the job has the highest of their values. The numbers are stored.
type Evidence int

// The kinds of evidence.
const (
	// NoEvidence: the job has another reason, which neither explains deletes nor makes them suspect.
	NoEvidence Evidence = iota
	// Logged: the log has the statement or the rows that made the changes.
	Logged
	// Unlogged: the tables may have changed in ways that the log does not show.
	Unlogged
)

// MassDelete is what a job was about to remove from an index when it stopped to ask.
type MassDelete struct {
	Job string `json:"job"`
	// Documents would go, of the Total that the index held.
	Documents int64 `json:"documents"`
	Total     int64 `json:"total"`
	// Samples are the ids of a few of them.
	Samples []string  `json:"samples"`
	Since   time.Time `json:"since"`
}

// Evidence says whether the log shows the changes that could not be traced to their documents.
func (s Stale) Evidence() Evidence {
	if s.ReconcileReason != "" && !s.ReasonLogged {
		return Unlogged
	}
	return Logged
}
