package model

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

// Cluster is the search cluster's side of the work. Each call is one attempt.
type Cluster interface {
	// Write sends Put and Delete events and returns those that did not succeed.
	Write(ctx context.Context, events []Event) ([]Rejection, error)
	// Fetch returns the stored state of each id, in order, refreshed or not.
	Fetch(ctx context.Context, index string, ids []string) ([]Stored, error)
	// List returns the next ids that match filter, as of the last refresh.
	List(ctx context.Context, index string, filter Filter, cursor ListCursor, limit int) ([]string, ListCursor, error)
	Count(ctx context.Context, index string) (int64, error)
	Refresh(ctx context.Context, indexes []string) error

	// Describe returns every index that has the alias, its name, or the name
	// of one of its generations.
	Describe(ctx context.Context, alias string) ([]IndexInfo, error)
	// Create makes the generation's index. One that is Building gets settings
	// for a fast load, which FinishLoading undoes.
	Create(ctx context.Context, generation Generation, fields []Field) error
	// AddFields maps the fields that the index does not know yet.
	AddFields(ctx context.Context, generation Generation, fields []Field) error
	FinishLoading(ctx context.Context, generation Generation) error
	// PointAlias moves the alias in one step. With replace, it also deletes an
	// index that has the alias's name.
	PointAlias(ctx context.Context, generation Generation, replace bool) error
	DeleteIndex(ctx context.Context, index string) error
}

// Verdict says what to do about an event that was not written.
type Verdict int

// The verdicts.
const (
	// TryAgain: the cluster's fault, not the document's.
	TryAgain Verdict = iota
	// Refused: the document can never be written as it is.
	Refused
	// Superseded: the index holds a higher version.
	Superseded
)

// Rejection is the cluster's answer to one event that it did not write.
type Rejection struct {
	// Item indexes the events that were sent.
	Item    int
	Verdict Verdict
	Reason  string
	// Current is the version that a Superseded event lost to.
	Current watermark.Version
	// Dropped marks a put that is Refused because an ingest pipeline wants no such document.
	Dropped bool
}

// Stored is a document as the index has it. Body is nil if there is none.
type Stored struct {
	Body    []byte
	Version watermark.Version
	// Routing and Strays are set only for a routed index. Strays has the routing of each older copy on another shard.
	Routing string
	Strays  []string
}

// Filter narrows a listing. The zero value matches every document.
type Filter struct {
	Holders *Holders
	// ExpiredField matches documents whose time in that field has passed.
	ExpiredField string
}

// ListCursor is the resumable position of a listing.
type ListCursor struct {
	Shard    int   `json:"shard"`
	Sequence int64 `json:"sequence"`
	Done     bool  `json:"done,omitempty"`
}

// IndexInfo describes an index that exists.
type IndexInfo struct {
	Name string
	// Identity changes when the index is created again or restored.
	Identity string
	HasAlias bool
	// Definition is nil unless this pipeline created the index.
	Definition *Definition
	// Databases is a copy of the state's record, which outlives a lost state.
	Databases Databases
	// Copy marks a clone of one of this pipeline's indexes, or one restored under another name.
	// It is the user's, and has no Definition.
	Copy bool
	// MayBeCopy marks an index of an earlier release, which did not store what tells a copy apart.
	MayBeCopy bool
	// OtherPipeline marks an index that a pipeline of another name created.
	OtherPipeline bool
}

// Store keeps the pipeline's own records. Each call is one attempt.
type Store interface {
	// Prepare creates the store if it is missing.
	Prepare(ctx context.Context) error
	// LoadState and LoadInbox return zero values when nothing is stored.
	LoadState(ctx context.Context) (State, Stamp, error)
	// SaveState and SaveInbox return ErrConflict unless the stamp is current.
	SaveState(ctx context.Context, state State, loaded Stamp) error
	LoadInbox(ctx context.Context) (Inbox, Stamp, error)
	SaveInbox(ctx context.Context, inbox Inbox, loaded Stamp) error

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
