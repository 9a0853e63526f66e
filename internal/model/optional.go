package model

import (
	"context"

	"github.com/tidemark/tidemark/watermark"
)

// The released interfaces cannot grow, because other programs implement them. What
// was added since is below. The pipeline asks for each by a type assertion.

// Maintainer is a Cluster that can tell what has become of its indexes since
// they were created: through a template, by hand, or by a change of the schema.
type Maintainer interface {
	// RebuildReason says why the generation's mapping does not fit the fields, or returns "".
	RebuildReason(ctx context.Context, g Generation, fields []Field) (string, error)
	// Outgrown describes the fields whose values the generation's mapping cannot hold, or returns "".
	Outgrown(ctx context.Context, g Generation, fields []Field) (string, error)
	// StoreDefinition puts the generation's definition in its index's mark, unless it is there.
	StoreDefinition(ctx context.Context, g Generation) error
	// StoreDatabases does the same with the record of what the pipeline follows.
	StoreDatabases(ctx context.Context, g Generation, record Databases) error
	// MendSettings reports whether a setting that it undid may have lost documents.
	MendSettings(ctx context.Context, g Generation) (lossy bool, err error)
	// MendAliases leaves an alias of several generations on the live one alone.
	MendAliases(ctx context.Context, live Generation) error
}

// BlockFinder is a Cluster that can tell which indexes take no writes.
type BlockFinder interface {
	// Blocks gives the cause for each of the indexes that is blocked, closed or red.
	Blocks(ctx context.Context, indexes []string) (map[string]Block, error)
}

// BoundedFetcher is a Cluster that can be read in bounded memory.
type BoundedFetcher interface {
	// FetchVersions is Fetch with an empty object for each body.
	FetchVersions(ctx context.Context, index string, ids []string) ([]Stored, error)
	// FetchWithin is Fetch, but returns ErrBatchTooLarge once the answer passes maxBytes.
	FetchWithin(ctx context.Context, index string, ids []string, maxBytes int64) ([]Stored, error)
}

// JoinedPlan is a Plan that can tell how many joins lie between its root and its furthest table.
type JoinedPlan interface{ Depth() int }

// RangedPlan is a Plan whose table can be read in ranges of its key.
type RangedPlan interface {
	// ReadRange is Read for ids that a scan by key has just returned one after another, which it
	// reads at less cost. With shards it is ReadScanned.
	ReadRange(ctx context.Context, ids []string) ([]Document, error)
	// Split returns rising places that cut a scan by key into so many parts, or into fewer.
	Split(ctx context.Context, parts int) ([]watermark.Row, error)
}

// Previewer is a Cluster that can tell what an index gives back for a document that is written to it.
type Previewer interface {
	Storage(ctx context.Context, index string) (Storage, error)
	// Preview runs ingest pipelines over the bodies and stores nothing. A document
	// that is dropped comes back with no body, and one that cannot pass with a Failure.
	Preview(ctx context.Context, index string, pipelines, ids []string, documents []Document) ([]Document, error)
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

// IdentifiedStore is a Store whose identity changes when it is created again or restored.
type IdentifiedStore interface {
	StateIdentity(ctx context.Context) (string, error)
}

// Successor is a Sink that can be told that its predecessor may have left a write on its way.
type Successor interface{ ExpectLateWrites() }

// AnsweredError is an error that can tell whether the cluster is done with the request.
type AnsweredError interface {
	error
	Answered() bool
}
