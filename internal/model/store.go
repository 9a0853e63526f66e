package model

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

// Store keeps the pipeline's own records. Each call is one attempt.
type Store interface {
	// Prepare creates the store if it is missing.
	Prepare(ctx context.Context) error
	// Identity changes when the store is created again or restored.
	Identity(ctx context.Context) (string, error)

	State() Record[State]
	Inbox() Record[Inbox]
	// Rosters has each roster under its digest.
	Rosters() Record[map[string]Roster]
	// Outage says why MySQL lets no term begin. It is kept apart from the state,
	// because candidates take any change of the state for a leader's renewal.
	Outage() Record[Outage]

	DelegateRecords
	FailureList
}

// Record is one stored value that is changed by compare-and-set.
type Record[T any] interface {
	// Load returns zero values when nothing is stored.
	Load(ctx context.Context) (T, Stamp, error)
	// Save returns ErrConflict unless loaded is the stamp of the latest write.
	Save(ctx context.Context, value T, loaded Stamp) error
}

// DelegateRecords are those through which a leader and its delegates talk.
type DelegateRecords interface {
	Delegates() Record[Delegates]
	Assignment(server string) Record[Assignment]
	Outcome(server string) Record[Outcome]
}

// FailureList keeps the documents that could not be written.
type FailureList interface {
	// RecordFailures and ClearFailures leave records of a higher version alone.
	RecordFailures(ctx context.Context, failures []Failure) error
	ClearFailures(ctx context.Context, failures []Failure) error
	// Failures visits one generation's failures a page at a time.
	Failures(ctx context.Context, index string, visit func([]Failure) error) error
	// CountFailures counts by generation.
	CountFailures(ctx context.Context) (map[string]int, error)
}

// Stamp identifies one write of a stored document. Zero means that there is none.
type Stamp struct {
	Term, Sequence int
}

// Failure is a document that could not be written.
type Failure struct {
	Index   string            `json:"index"`
	ID      string            `json:"id"`
	Version watermark.Version `json:"version"`
	Reason  string            `json:"reason"`
	Time    time.Time         `json:"time"`
}
