package model

import (
	"context"

	"github.com/tidemark/tidemark/watermark"
)

// Plan is a definition bound to the schema of each of its shards. One table is one shard.
type Plan interface {
	Description
	Reader
	Scanner
	Shards
}

// Description is what a plan knows without asking MySQL.
type Description interface {
	// Shape changes whenever the same rows of one table would give different documents.
	// With shards that can come and go it stays the same, and the roster has theirs.
	Shape() string
	Fields() []Field
	// Columns are those that documents show of each table whose selection lists none.
	Columns() ColumnSets
	// Notices are what the user should know about the plan, each with its fix.
	Notices() []Finding
	// Dependencies says how each table is followed.
	Dependencies() []Dependency
	// Depth is the number of joins between the root and the furthest table.
	Depth() int
	// Estimate is the approximate number of root rows.
	Estimate() int64
}

// Reader reads a plan's documents, and finds their ids.
type Reader interface {
	// Read returns one document for each id, in order. Each comes from one consistent view.
	Read(ctx context.Context, ids []string) ([]Document, error)
	// ReadRange is Read for a page of a scan by key, at less cost. It asks only the shard
	// that each id came from, so it does not notice an id that another holds too.
	ReadRange(ctx context.Context, page Page) ([]Document, error)
	// Absent returns the ids that no matching row has.
	Absent(ctx context.Context, ids []string) ([]string, error)
	// WhyAbsent asks why Read gives an id no document.
	WhyAbsent(ctx context.Context, id string) Absence
	// Resolve returns ids of documents that lookup touches. With a cursor they
	// come in key order, after it; without, in any order.
	Resolve(ctx context.Context, lookup Lookup, cursor *watermark.Cursor, limit int) ([]string, error)
}

// Scanner pages through a plan's root rows.
type Scanner interface {
	// Recount brings Estimate up to date, and reads no row. Until then it is MySQL's cached figure, which may be a day old.
	Recount(ctx context.Context) error
	// Split returns rising places that cut a scan by key into so many parts, or into fewer.
	Split(ctx context.Context, parts int) ([]watermark.Row, error)
	// ScansByTime is whether a Window can be scanned.
	ScansByTime() bool
	// LoadsByTime is whether all the rows can be scanned in one (updated_at, id) order.
	LoadsByTime() bool
	// Clock reads the time as the updated_at column counts it. It is only for a plan that loads by time.
	Clock(ctx context.Context) (watermark.Clock, error)
	// Window returns a cursor over the rows that were updated in span.
	Window(ctx context.Context, span Span) (watermark.Cursor, error)
	// Scan returns the next rows of the cursor's phase.
	Scan(ctx context.Context, cursor watermark.Cursor, limit int) ([]watermark.Row, error)
	// SetScanning says whether a change to updated_at alone makes a document
	// stale. It does during a scan, because it can move the row past the cursor.
	SetScanning(bool)
}

// Shards is how a plan's shards come, go and share ids.
type Shards interface {
	// Recall is told the last roster, before the plan is used. A shard of it that the
	// user can no longer see, or whose server is down, has not been dropped.
	Recall(ctx context.Context, last Roster) error
	Roster() Roster
	Gaps() Gaps
	// OnMiss sets what is called whenever work passes over a server that is down.
	OnMiss(func())
	// WatchForDrops has the feed report the statements that dropped those of the shards which the plan lacks. Departed returns them.
	WatchForDrops(shards []Shard)
	Departed() []Shard
	// Only returns a plan that scans just these shards, and finds absent only ids that they
	// could have held. They need not exist any more.
	Only(shards []Shard) Plan
	// ServerOf returns a server with a readable shard that could hold the id, or "".
	ServerOf(id string) string
	// MayBeDown reports whether a server that is down could hold the id. Reading such an id passes over
	// that server, so a check that will be repeated leaves it out.
	MayBeDown(id string) bool
	// SharesIDs reports whether two shards could hold one id.
	SharesIDs() bool
	// ScansIDsOnce reports whether a scan by key gives no id twice, whatever is written meanwhile.
	ScansIDsOnce() bool
	// Duplicates visits the ids that two shards hold. It calls pace for each page that it reads.
	Duplicates(ctx context.Context, pageSize int, pace func(rows int) error, visit func(ids []string) error) error
}

// Page is ids that a job has to read.
type Page struct {
	IDs []string
	// Shards names the shard in which a scan found each id. It is nil if no scan did.
	Shards []string
	Origin Origin
}

// Slice returns a stretch of the page.
func (p Page) Slice(from, to int) Page {
	p.IDs = p.IDs[from:to]
	if p.Shards != nil {
		p.Shards = p.Shards[from:to]
	}
	return p
}
