package model

import "time"

// Urgency says whose texts the model gets first.
type Urgency string

// The urgencies. Their names are stored in a delegate's steps.
const (
	// Urgent is for the texts of live changes.
	Urgent Urgency = "urgent"
	// Backfill is for those of loads and other jobs.
	Backfill Urgency = "backfill"
)

// VectorWork is what a page of ids asks about their vectors. The zero value leaves that to the page's origin.
type VectorWork struct {
	Urgency Urgency `json:"urgency,omitempty"`
	// Resume is for ids that the index has as pending. They go to the embedder, and from there to their lanes.
	Resume bool `json:"resume,omitempty"`
	// Retry sends the texts that the model has refused again.
	Retry bool `json:"retry,omitempty"`
}

// PendingMarks sums up the documents of an index that wait for a vector.
type PendingMarks struct {
	Documents int64
	// Oldest and Newest are when they began to wait, in Unix milliseconds.
	Oldest, Newest int64
}

// PendingVectors is a generation's backlog, as the leader last counted it.
type PendingVectors struct {
	Documents int64 `json:"documents"`
	// Since is when the oldest of them began to wait.
	Since time.Time `json:"since"`
	// Advanced is when the model last answered, or the backlog shrank.
	Advanced time.Time `json:"advanced,omitzero"`
	// Error is why the leader's calls to the model have failed since FailingSince, if they have.
	Error        string    `json:"error,omitempty"`
	FailingSince time.Time `json:"failing_since,omitzero"`
}

// TextCount is how many texts a load will send to its models.
type TextCount struct {
	Count int64 `json:"count"`
	// Exact is false if it comes from a sample of the rows.
	Exact bool `json:"exact"`
}
