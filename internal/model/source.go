package model

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/replication"
	"github.com/tidemark/tidemark/watermark"
)

// Database is the address of each MySQL server, which may lead to another server tomorrow.
type Database interface {
	// Connect pins the servers that answer now. One that lacks transactions which last
	// includes counts as down. It fails if all are down.
	Connect(ctx context.Context, last Position) (Source, error)
	// ConnectTo pins one of several servers, whose plans have only its own shards. It fails unless that has the identity.
	ConnectTo(ctx context.Context, server, identity string, last Position) (Source, error)
	// Configured returns what the configuration says of each server, in the order of their names.
	Configured() []DatabaseID
	// LeaveOut makes Connect and Identify pass over the servers with just these names.
	LeaveOut(names []string)
	// Identify asks each server who it is.
	Identify(ctx context.Context) []Identification
}

// Source is the pinned servers. Everything made from it returns ErrReplan once
// an address leads elsewhere or the schema no longer fits.
type Source interface {
	// Identify says who each pinned server is.
	Identify(ctx context.Context) ([]Identification, error)
	// Now reads the server's clock.
	Now(ctx context.Context) (time.Time, error)
	// Plan checks a definition against the schema. A ConfigError names the key,
	// under indexes.<alias>, that does not fit.
	Plan(ctx context.Context, alias string, definition Definition) (Plan, error)
	// Follow prepares a feed of the changes to plans after from. The zero
	// position means now. delegated has the feeds of the servers that other processes read.
	Follow(ctx context.Context, from Position, plans []Plan, delegated map[string]Feed) (Feed, error)
	// Separable returns the identity of each server that is up and could hold no id that another could.
	Separable(plans []Plan) map[string]string
	// History visits the changes to plan that were committed in span, in order.
	// It resumes at from, unless that is zero.
	History(ctx context.Context, plan Plan, span Span, from Position, visit func(Changes) error) error
	// LastReads has, by name, the GTID set that each server which is up was last seen to have.
	LastReads() map[string]LastRead
	// ReadGTIDs brings those up to date, for the servers that still answer.
	ReadGTIDs(ctx context.Context)
	// CheckSchema returns ErrReplan if a table that was planned for has changed.
	CheckSchema(ctx context.Context) error
	// Retention is how long the changes can be read again; zero is no known limit.
	Retention(ctx context.Context) (time.Duration, error)
	// Busy returns why background work should wait, or "".
	Busy(ctx context.Context) (string, error)
	// Servers is empty unless the servers have names.
	Servers() []ServerHealth
	replication.Reporter
	Close() error
}

// Document is what MySQL says about one id.
type Document struct {
	// Body is nil when there is no such document.
	Body []byte
	// Expired is set, and Body nil, when the row matches but its time has passed.
	Expired bool
	// Failure is why the document cannot be built.
	Failure string
	// Unknown is why MySQL cannot say: a shard that may hold the id cannot be read.
	Unknown string
	// Routing goes with a Body. It is empty if the definition has none.
	Routing string
}

// Span is a range of time, both ends included.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Feed collects changes until they are taken, so batches grow with the load
// and never wait when idle.
type Feed interface {
	// Run collects until ctx ends or a fault needs a new plan. What it has
	// collected can still be taken afterwards.
	Run(ctx context.Context) error
	// Ready signals that Take has something to return, if only proof of progress.
	Ready() <-chan struct{}
	Take() Changes
	// CatchUp returns once all that was committed before the call is collected.
	// Unless hurried, it does not make the feed do extra work.
	CatchUp(ctx context.Context, hurried bool) error
	// Settle returns once all that was logged before the call is visible to
	// reads, whether or not the feed followed its table at the time.
	Settle(ctx context.Context) error
}

// Changes is a stretch of the feed.
type Changes struct {
	// Stale has one entry for each followed plan, or none if nothing changed.
	Stale []Stale
	// Fence blocks until these changes and all before them are visible to
	// reads. It is nil when there is nothing new to wait for.
	Fence func(context.Context) error
	// Position is where to resume once these changes are confirmed.
	Position Position
	// Committed is when the earliest of the changes was committed.
	Committed time.Time
}

// Stale is what a stretch of the feed means for one plan.
type Stale struct {
	IDs []string
	// Origins has one for each of IDs.
	Origins   []Origin
	Lookups   []Lookup
	KeySearch []KeySearch
	// ReconcileReason is why documents that cannot be named may have changed.
	ReconcileReason string
	// ReasonLogged is set if the log shows every change that ReconcileReason stands for. Only then does it explain a mass delete.
	ReasonLogged bool
	// ReconcileTrigger is one of the changes that ReconcileReason stands for, if it is known to be a table's.
	ReconcileTrigger Trigger
	// ReconcileShards are the shards that ReconcileReason is about. None means all.
	ReconcileShards []Shard
	// Repeats counts the changes that were found again, and left out.
	Repeats int
	// Work counts the changes, also those that made nothing stale.
	Work Work
}

// Add joins another part's changes to the same plan.
func (s *Stale) Add(other *Stale) {
	s.IDs, s.Lookups, s.KeySearch = append(s.IDs, other.IDs...), append(s.Lookups, other.Lookups...), append(s.KeySearch, other.KeySearch...)
	s.Origins = append(s.Origins, other.Origins...)
	s.ReconcileShards, s.Repeats = append(s.ReconcileShards, other.ReconcileShards...), s.Repeats+other.Repeats
	for table, work := range other.Work {
		if s.Work == nil {
			s.Work = Work{}
		}
		s.Work.Add(table, work)
	}
	logged := s.Evidence() == Logged && other.Evidence() == Logged
	s.ReconcileReason = cmp.Or(s.ReconcileReason, other.ReconcileReason)
	s.ReconcileTrigger = cmp.Or(s.ReconcileTrigger, other.ReconcileTrigger)
	s.ReasonLogged = logged && s.ReconcileReason != ""
}

// Lookup names rows of an included table. MySQL knows which documents use them.
type Lookup struct {
	// Step is the include's path in the definition.
	Step string `json:"step"`
	// Path is the joins that led from the step to the root when the values were logged. A statement's
	// paths change with the schema, and the values mean nothing on another. Formats 1 and 2 lack it.
	Path string `json:"path,omitempty"`
	// Columns are the step's own; empty means the columns that join it to its parent.
	Columns []string `json:"columns,omitempty"`
	// EveryRoot is set if any of the values makes all documents stale.
	EveryRoot bool `json:"every_root,omitempty"`
	// Values are encoded like document ids, or are images of rows where Path starts with a predicate.
	Values []string `json:"values"`
	// Shard is the shard whose include it is, if the index has shards.
	Shard string `json:"shard,omitempty"`
	// Table is the one whose change the work is counted for.
	Table string `json:"table,omitempty"`
}

// With returns the same lookup for other values.
func (l Lookup) With(values []string) Lookup {
	l.Values = values
	return l
}

// ValueWeight is how many values one of so many bytes counts as in a limit. A key is one, and an image of a row may be many.
func ValueWeight(bytes int) int { return 1 + bytes/256 }

// Weight sums the ValueWeight of the values.
func (l Lookup) Weight() (weight int) {
	for _, value := range l.Values {
		weight += ValueWeight(len(value))
	}
	return weight
}

// SameStep reports whether two lookups differ in their values alone.
func (l Lookup) SameStep(other Lookup) bool {
	return l.Step == other.Step && l.Path == other.Path && l.Shard == other.Shard && slices.Equal(l.Columns, other.Columns)
}

// KeySearch names documents by a key that they hold. It serves when MySQL has
// already forgotten the connection, as after a foreign-key cascade.
type KeySearch struct {
	// Field holds a key that is one integer, and Values are such integers.
	Field  []string `json:"field"`
	Values []string `json:"values"`
	// Parts takes the place of Field for any other key. Each of Values is then
	// a JSON array with a string for each part.
	Parts []KeyField `json:"parts,omitempty"`
	// Table is the one whose change the work is counted for.
	Table string `json:"table,omitempty"`
}

// KeyField is the field that holds one column of a key.
type KeyField struct {
	Field []string `json:"field"`
	Match Match    `json:"match"`
	// MaxLength is the most characters that a text can have.
	MaxLength int `json:"max_length,omitempty"`
}

// Match says which of the values in documents can equal a given one in MySQL.
type Match string

// The matches.
const (
	MatchInteger Match = "integer"
	// MatchExact: only the same text.
	MatchExact Match = "exact"
	// MatchPadded: the same text but for spaces at the end.
	MatchPadded Match = "padded"
	// MatchFolded: if both are plain, which is printable ASCII with no space at the
	// end, the same text but for case. A text that is not plain may equal any other.
	MatchFolded Match = "folded"
)

// Position is a place in the feed, with what is needed to read on from there.
type Position struct {
	// Server identifies the server that the coordinates belong to.
	Server string `json:"server,omitempty"`
	// Follows is set once a failover has lost nothing. See FirstServer.
	Follows string `json:"follows,omitempty"`
	// LastRead is set only in a position that is resumed from.
	LastRead LastRead `json:"last_read,omitzero"`
	watermark.Coordinates
	// FileCreated tells the file from a namesake written after a binlog reset.
	FileCreated uint32 `json:"file_created,omitempty"`
	UsesGTIDs   bool   `json:"uses_gtids,omitempty"`
	GTIDs       string `json:"gtid_set,omitempty"`
	// Replicated is the gtid_slave_pos of a MariaDB that does not log what it replicates.
	Replicated string `json:"replicated,omitempty"`
	// Layouts holds each followed table's column names as of this position. Like tables of shards share an entry.
	// It is shared between positions: replace it, never change it.
	Layouts map[string][]string `json:"layouts,omitempty"`
	// Statuses is what shows changes that the binlog lacks. It is nil in formats 1 and 2. Like Layouts, it is shared.
	Statuses *TableStatuses `json:"statuses,omitempty"`
	// Renames are those that were read in the term that reached this position. Like Layouts, it is shared.
	Renames []Rename `json:"renames,omitempty"`
	// Tick is a time, on MySQL's clock, up to which the passing of time was followed.
	// It is zero unless some document depends on the clock.
	Tick time.Time `json:"tick,omitzero"`
	// Poll is set instead of the binlog's fields in poll mode.
	Poll *PollPosition `json:"poll,omitempty"`
	// Servers has each server's position in place of the rest, where there are several. Like Layouts, it is shared.
	Servers map[string]Position `json:"servers,omitempty"`
}

// On returns the position of one of several servers. If the pipeline has run without
// that server, the result is one that its feed takes for a gap.
func (p Position) On(server string) Position {
	own := p.Servers[server]
	if own.Server == "" && p.Server != "" {
		own.Server = SeveralServers
	}
	return own
}

// PollPosition is the last finished round of polling, and the one under way, if any.
type PollPosition struct {
	watermark.Polled
	Round *PollRound `json:"round,omitempty"`
	// GTIDs is a set that the server had lately. It tells a replica from an unrelated server.
	GTIDs string `json:"gtid_set,omitempty"`
}

// PollRound is a round that has read the tables before Table, and that one up
// to After. Signature says which list of tables that counts in.
type PollRound struct {
	watermark.Round
	Signature string         `json:"signature"`
	Table     int            `json:"table"`
	After     *watermark.Row `json:"after,omitempty"`
}

// AlteredError is the ErrReplan of a feed that has read DDL. The next term's plans show that statement, so it cannot recur.
type AlteredError struct{ Table string }

func (e *AlteredError) Error() string {
	return ErrReplan.Error() + ": table " + e.Table + " was altered"
}

func (e *AlteredError) Unwrap() error { return ErrReplan }
