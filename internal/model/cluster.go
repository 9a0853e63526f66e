package model

import (
	"context"

	"github.com/tidemark/tidemark/watermark"
)

// Cluster is the search cluster. Each call is one attempt.
type Cluster interface {
	DocumentWriter
	DocumentReader
	IndexManager
	IndexInspector
	SearchWatcher
}

// SearchWatcher tells how searches fare, so that jobs can give way to them.
type SearchWatcher interface {
	// CountSearches returns a number that rises when someone else searches the indexes.
	CountSearches(ctx context.Context, indexes []string) (int64, error)
	// Probe makes the cheapest search of an index, whose time is mostly the wait for its turn.
	Probe(ctx context.Context, index string) error
}

// CopyFinder finds a document whose routing is not known.
type CopyFinder interface {
	// ShardRoutings returns routings that between them take any id to every shard of the index, once each.
	ShardRoutings(ctx context.Context, index string) ([]string, error)
	// Copies returns what each id has on the shards that the routings lead to, refreshed or not.
	Copies(ctx context.Context, index string, ids, routings []string, options FetchOptions) ([][]Copy, error)
}

// DocumentWriter writes documents. In a routed index, that takes finding their older copies.
type DocumentWriter interface {
	CopyFinder
	// Write sends Put and Delete events and returns those that did not succeed.
	Write(ctx context.Context, events []Event) ([]Rejection, error)
}

// DocumentReader reads an index's documents, so that they can be compared with MySQL.
type DocumentReader interface {
	CopyFinder
	// Fetch returns the stored state of each id, in order, refreshed or not.
	Fetch(ctx context.Context, index string, ids []string, options FetchOptions) ([]Stored, error)
	// List returns the next ids that match filter, as of the last refresh.
	List(ctx context.Context, index string, filter Filter, cursor ListCursor, limit int) ([]string, ListCursor, error)
	// MayHaveExpired takes each index's field of expiry, and rules out those in which no time has passed.
	MayHaveExpired(ctx context.Context, fields map[string]string) (indexes []string, err error)
	Count(ctx context.Context, index string) (int64, error)
	// TakeCensus refreshes the index and counts its documents, in ranges of at least leastWidth
	// numbers. It counts nothing if there would be just one, or the engine hides its shards.
	TakeCensus(ctx context.Context, index string, leastWidth int) (Census, error)
	// NextSequence returns a number such that the next refresh shows every write below it. It is 0 if the engine hides its shards.
	NextSequence(ctx context.Context, index string) (int64, error)
	// CountPending sums up the documents that wait for a vector, as of the last refresh, but for some ids.
	CountPending(ctx context.Context, index string, except []string) (PendingMarks, error)
	Refresh(ctx context.Context, indexes []string) error
	Storage(ctx context.Context, index string) (Storage, error)
	// Preview runs ingest pipelines over the bodies and stores nothing. A document
	// that is dropped comes back with no body, and one that cannot pass with a Failure.
	Preview(ctx context.Context, index string, pipelines, ids []string, documents []Document) ([]Document, error)
}

// IndexManager creates, changes and deletes the indexes of generations.
type IndexManager interface {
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
	// Amend gives the index the dynamic settings and the aliases of next. It can be repeated.
	Amend(ctx context.Context, g Generation, next Definition) error
	// StoreDefinition puts the generation's definition in its index's _meta, unless it is there.
	StoreDefinition(ctx context.Context, g Generation) error
	// StoreDatabases does the same with the record of what the pipeline follows.
	StoreDatabases(ctx context.Context, g Generation, record Databases) error
	// FixSettings undoes the settings that put documents at risk. It returns the indexes that may have lost some, even with an error.
	FixSettings(ctx context.Context, generations ...Generation) (lossy []string, err error)
	// FixAliases takes an alias that leads to several generations off all but the live one.
	FixAliases(ctx context.Context, live ...Generation) error
}

// IndexInspector tells what indexes are like now: a template or a person may have changed them.
type IndexInspector interface {
	// Describe returns every index that has the alias, its name, or the name of one of its generations.
	Describe(ctx context.Context, alias string) ([]IndexInfo, error)
	// DescribeAll is Describe for each alias. Like Blocks, FixSettings and FixAliases, it makes no more requests for many than for a few.
	DescribeAll(ctx context.Context, aliases []string) (map[string][]IndexInfo, error)
	// Blocks gives the cause for each of the indexes that is blocked, closed or red.
	Blocks(ctx context.Context, indexes []string) (map[string]Block, error)
	// Fit compares the generation's mapping with the one that the fields would get now.
	Fit(ctx context.Context, g Generation, fields []Field) (Fit, error)
	// Unmet returns the dynamic settings and the aliases of next that the generation's index lacks.
	Unmet(ctx context.Context, g Generation, next Definition) ([]KeyChange, error)
	// Resolve returns the one index that has the name or the alias. It returns a
	// ConfigError at AgainstKey if there is none whose documents can be read.
	Resolve(ctx context.Context, name string) (string, error)
	// PipelinesOf returns the ingest pipelines that the definition names, in order.
	PipelinesOf(alias string, definition Definition) ([]string, error)
}

// Fit is what is wrong with a generation's mapping. The zero value means nothing.
type Fit struct {
	// RebuildReason is all that only a rebuild can fix.
	RebuildReason string
	// Outgrown is the part of it that makes searches wrong: the fields whose values the mapping cannot hold.
	Outgrown string
}

// FetchOptions says how much of the documents to read.
type FetchOptions struct {
	// WithoutBodies gives an empty object for each body.
	WithoutBodies bool
	// Bookkeeping adds the bookkeeping field to each body, as it was written.
	Bookkeeping bool
	// MaxBytes is the size past which the result is ErrBatchTooLarge. Zero is no limit.
	MaxBytes int64
}

// Copy is a document on one shard.
type Copy struct {
	Stored
	// Via is the routing that led to it.
	Via string
}

// Storage is how an index alters its documents.
type Storage struct {
	// Pipelines are the ingest pipelines, in the order in which they run.
	Pipelines []string
	// Includes and Excludes are the patterns that trim _source.
	Includes, Excludes []string
	// Vectors are the paths of fields that may come back as float32, or not at all.
	Vectors []string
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
	// Sequence is the number that its shard gave to its last write, or negative if the engine does not say.
	Sequence int64
	// Routing and Strays are set only for a routed index. Strays has the routing of each older copy on another shard.
	Routing string
	Strays  []string
}

// Filter narrows a listing. The zero value matches every document.
type Filter struct {
	KeySearch *KeySearch
	// ExpiredField matches documents whose time in that field has passed.
	ExpiredField string
	// Pending matches documents that wait for a vector with that urgency.
	Pending Urgency
	// Unneeded are documents that the listing may leave out. The ranges are in order.
	Unneeded []SequenceRange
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
