package model

import (
	"fmt"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

// State is the one compare-and-set document of a pipeline. Since the lease,
// the checkpoint and the jobs are saved together, a deposed leader can move
// none of them, and no position is passed without the jobs that it caused.
type State struct {
	// Revision rises with every save.
	Revision uint64          `json:"revision"`
	Epoch    watermark.Epoch `json:"epoch"`
	// StoreIdentity is the identity of the state index when the lease was last taken.
	StoreIdentity string `json:"store_identity,omitempty"`
	// Floor is an epoch seen elsewhere, which the next one must exceed.
	Floor watermark.Epoch `json:"floor,omitempty"`
	Lease Lease           `json:"lease"`
	// Databases is empty in formats 1 and 2.
	Databases Databases `json:"databases,omitzero"`
	// Checkpoint has nothing unacknowledged before it.
	Checkpoint Position `json:"checkpoint"`
	// LastReads is by server's name. It is shared between copies: replace it, never change it.
	LastReads map[string]LastRead `json:"last_reads,omitempty"`
	// Applied is a position before which every followed index has taken every change.
	// With Kafka it is behind the checkpoint.
	Applied     Position       `json:"applied,omitzero"`
	Transport   TransportState `json:"transport"`
	Generations []Generation   `json:"generations"`
	// LastNumbers keeps a generation's name from being used twice, because
	// Kafka may still hold events for the first.
	LastNumbers map[string]int `json:"last_numbers,omitempty"`
	// Listings is by alias. It is shared between copies: replace it, never change it.
	Listings map[string]Listing `json:"listings,omitempty"`
	// Retired are indexes to delete once no sink can still write to them.
	Retired []string `json:"retired,omitempty"`
	Jobs    []Job    `json:"jobs"`
	LastJob int      `json:"last_job"`
	Health  Health   `json:"health"`
	// LateWrites is shared between copies: replace it, never change it.
	LateWrites []LateWrites `json:"late_writes,omitempty"`
	// Settled is set while the leader's own process can have no write on its way to an index.
	Settled bool `json:"settled,omitempty"`
}

// Lease says who leads. Owner is empty once the lease is given up.
type Lease struct {
	Owner     string        `json:"owner,omitempty"`
	RenewedAt time.Time     `json:"renewed_at"`
	Duration  time.Duration `json:"duration_ns"`
}

// TransportState is what the leader remembers of Kafka.
type TransportState struct {
	// Topic is empty when events stay in the process.
	Topic string `json:"topic,omitempty"`
	// Since is the first epoch of this unbroken use of the topic. Events from
	// before it may have been overtaken by writes that took another way.
	Since watermark.Epoch `json:"since,omitempty"`
	// Ends is the next offset of each partition in use.
	Ends []int64 `json:"ends,omitempty"`
	// Created is set if this pipeline is known to have created the topic.
	Created bool `json:"created,omitempty"`
}

// Role is what a generation is for.
type Role string

// The roles. Every generation gets live changes, whatever its role.
const (
	Live     Role = "live"
	Building Role = "building"
	Previous Role = "previous"
)

// Generation is one numbered index behind an alias.
type Generation struct {
	Alias      string     `json:"alias"`
	Number     int        `json:"number"`
	Role       Role       `json:"role"`
	Definition Definition `json:"definition"`
	// Defined is when a rebuild asked for that definition. It is zero if none did.
	Defined time.Time `json:"defined,omitzero"`
	// AliasTakenBy is an index of another program that searches find in place of this live one.
	AliasTakenBy string `json:"alias_taken_by,omitempty"`
	// Identity is empty until the index has been created.
	Identity string `json:"identity,omitempty"`
	// Shape is the plan's shape when the index was last complete, or had a job
	// that makes it so. It is cleared whenever changes are not being followed.
	Shape string `json:"shape,omitempty"`
	// Suspended is why the definition does not fit the schema.
	Suspended string `json:"suspended,omitempty"`
	// RebuildReason is why the index's mapping does not fit the schema.
	RebuildReason string `json:"rebuild_reason,omitempty"`
	// Outgrown is the part of RebuildReason that makes searches wrong: fields whose values the mapping cannot hold.
	// RebuildTried is set once the leader has started a rebuild for them.
	Outgrown     string `json:"outgrown,omitempty"`
	RebuildTried bool   `json:"rebuild_tried,omitempty"`
	// Paused is why writes stopped after too many failures.
	Paused string `json:"paused,omitempty"`
	// FailuresAtPause is how many documents had failed when it last paused.
	FailuresAtPause int `json:"failures_at_pause,omitempty"`
	// Filled is set once the generation's first scan has finished.
	Filled bool `json:"filled,omitempty"`
	// Abandoned is when a job that the index needed was last cancelled. The
	// index may lack changes until a full pass that began later.
	Abandoned time.Time `json:"abandoned,omitzero"`
	// Unlisted is set while the leader's configuration lacks the alias.
	Unlisted bool `json:"unlisted,omitempty"`
	// Superseded is when the generation lost the alias, or was refused it.
	Superseded time.Time `json:"superseded,omitzero"`
	// Compared is when the index was last filled or compared in full.
	Compared time.Time `json:"compared,omitzero"`
	// Verified is when the last comparison that covered every document began.
	Verified time.Time `json:"verified,omitzero"`
	// SyncedTo is a time before which the index has every change.
	SyncedTo time.Time `json:"synced_to,omitzero"`
	// ReconciledTo is when the last full comparison that rewrote the differences began.
	ReconciledTo time.Time `json:"reconciled_to,omitzero"`
	// FailingSince is when it began to have failures, or zero if it has none.
	FailingSince time.Time `json:"failing_since,omitzero"`
	// Tables are those that feed it, as last planned. They are shared between copies: replace them, never change them.
	Tables []Dependency `json:"tables,omitempty"`
	// Drift is what the leader's last verify or repair found. One that finds nothing leaves a recent finding in place.
	Drift Drift `json:"drift,omitzero"`
	// MassDelete is set while a job waits for a person's word. It is shared between copies: replace it, never change it.
	MassDelete *MassDelete `json:"mass_delete,omitempty"`

	// InDoubtUntil is how long a write that nobody knows of may yet land.
	InDoubtUntil time.Time `json:"in_doubt_until,omitzero"`
	// InDoubtEpoch is the latest that such a write can have.
	InDoubtEpoch watermark.Epoch `json:"in_doubt_epoch,omitempty"`
	// Work is what changes have cost it. It is shared between copies: replace it, never change it.
	Work *Work `json:"work,omitempty"`
	// Series are the latest runs of jobs that its tables caused. They are shared between copies: replace them, never change them.
	Series []JobSeries `json:"series,omitempty"`

	// Pending is set while documents wait for their vectors.
	Pending PendingVectors `json:"pending_vectors,omitzero"`

	// Wait is what the leader has long been waiting for on its behalf, if anything.
	Wait Wait `json:"wait,omitzero"`
	// Block is why the index takes no writes, if it takes none.
	Block Block `json:"block,omitzero"`
	// Skipped is set while a blocked index's events are dropped, so that the others can go on.
	Skipped bool `json:"skipped,omitempty"`
	// Resume is where a skipped index can catch up from, or nil if it needs a reconcile.
	Resume *Resume `json:"resume,omitempty"`
	// EndedJobs counts the jobs that have written to the index and ended. The index
	// is known to have taken the writes of the first AppliedJobs of them.
	EndedJobs   int `json:"ended_jobs,omitempty"`
	AppliedJobs int `json:"applied_jobs,omitempty"`

	// Roster is the digest of the shards that the index has, or has a job for.
	Roster string `json:"roster,omitempty"`
	Gaps   Gaps   `json:"gaps,omitzero"`
	// Missed is set once work has passed over a server that is down. Its log will not make up for that.
	Missed bool `json:"missed,omitempty"`
}

// Block is what keeps an index from taking writes.
type Block struct {
	Cause string    `json:"cause"`
	Fix   string    `json:"fix"`
	Since time.Time `json:"since,omitzero"`
	// Until is set if only a write can tell whether the block is over. It is when to try one.
	Until time.Time `json:"until,omitzero"`
	// TableLocked is set if the cause is a lock in MySQL, of which the cluster knows nothing.
	TableLocked bool `json:"table_locked,omitempty"`
}

// Wait is a request that has yet to succeed.
type Wait struct {
	// Action completes "waits to".
	Action string    `json:"action"`
	Since  time.Time `json:"since"`
}

// Resume is a position before which an index has every change, in documents of that shape.
type Resume struct {
	Position Position `json:"position"`
	Shape    string   `json:"shape"`
}

// LateWriteLimit is how long a request is taken to be able to land. Linux gives up sending after about as long.
const LateWriteLimit = 15 * time.Minute

// LateWrites names documents that a put still on its way can bring back, until a
// time. If the ids are unknown, or were too many to keep, it has none, and ends in a reconcile.
type LateWrites struct {
	Index string    `json:"index"`
	IDs   []string  `json:"ids,omitempty"`
	Until time.Time `json:"until"`
	// Unnamed is set if the ids are unknown.
	Unnamed UnnamedWrites `json:"unnamed,omitzero"`
}

// UnnamedWrites tells how to find late writes in the index itself.
type UnnamedWrites struct {
	// Before is an epoch above theirs.
	Before watermark.Epoch `json:"before"`
	// Sequence is the first sequence number that has not been searched for them.
	Sequence int64 `json:"sequence"`
}

// Drift counts the documents that were wrong though no change was on its way.
type Drift struct {
	Found    time.Time `json:"found"`
	Missing  int64     `json:"missing"`
	Stale    int64     `json:"stale"`
	Orphaned int64     `json:"orphaned"`
	// Remaining is how many of them no repair or reconcile has rewritten.
	Remaining int64 `json:"remaining"`
	// Scheduled is set if the audit found them, and not a command.
	Scheduled bool `json:"scheduled,omitempty"`
}

// Index returns the name of the generation's own index.
func (g Generation) Index() string { return fmt.Sprintf("%s-%06d", g.Alias, g.Number) }

// Health is the leader's latest view of its own progress. It outlives terms, so
// a leader that keeps starting over cannot look well.
type Health struct {
	// SyncedTo is a time before which every change was applied, or left to a stored job.
	SyncedTo time.Time `json:"synced_to,omitzero"`
	// ReadTo is a time before which the checkpoint needs no binlog.
	ReadTo time.Time `json:"read_to,omitzero"`
	// Retention is how long MySQL keeps its binlog; zero is for ever, or unknown.
	Retention time.Duration `json:"retention_ns,omitempty"`
	// Lag is the age, when Measured, of the oldest change that was not applied yet.
	Lag      time.Duration `json:"lag_ns"`
	Measured time.Time     `json:"measured,omitzero"`
	// Advanced is when anything last moved, or the leader took over.
	Advanced time.Time `json:"advanced,omitzero"`
	Backlog  int64     `json:"backlog"`
	// Published counts the events of this term.
	Published int64 `json:"published"`
	// Stalled says which stage has work and does not advance.
	Stalled Stage `json:"stalled,omitempty"`
	// Replica says how the server lags behind its own source, if it does. It then
	// has every commit before ReplicatedTo.
	Replica      string    `json:"replica,omitempty"`
	ReplicatedTo time.Time `json:"replicated_to,omitzero"`
	// ReplicaStopped is set if it lags because replication has stopped.
	ReplicaStopped bool `json:"replica_stopped,omitempty"`
	// Kafka is set while the leader cannot use Kafka.
	Kafka Outage `json:"kafka,omitzero"`
	// Stuck is the partition that has been stuck longest, if any is.
	Stuck StuckPartition `json:"stuck,omitzero"`
	// Servers is set where there are several. It is shared between copies: replace it, never change it.
	Servers *ServersHealth `json:"servers,omitempty"`
}
