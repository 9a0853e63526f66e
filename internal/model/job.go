package model

import (
	"fmt"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

// JobKind is a kind of long work.
type JobKind string

// The kinds of job.
const (
	JobSnapshot  JobKind = "snapshot"
	JobReconcile JobKind = "reconcile"
	JobFanOut    JobKind = "fanout"
	JobCascade   JobKind = "cascade"
	JobExpire    JobKind = "expire"
	JobRebuild   JobKind = "rebuild"
	JobRollback  JobKind = "rollback"
	JobReplay    JobKind = "replay"
	JobRepair    JobKind = "repair"
	JobVerify    JobKind = "verify"
	JobRetry     JobKind = "retry"
	JobCatchUp   JobKind = "catchup"
	JobShards    JobKind = "shards"
)

// JobState is where a job is in its life.
type JobState string

// The states of a job.
const (
	JobRunning   JobState = "running"
	JobPaused    JobState = "paused"
	JobDone      JobState = "done"
	JobCancelled JobState = "cancelled"
	JobFailed    JobState = "failed"
)

// Job is stored long work on one generation.
type Job struct {
	ID         string   `json:"id"`
	Kind       JobKind  `json:"kind"`
	Alias      string   `json:"index"`
	Generation string   `json:"generation"`
	State      JobState `json:"state"`
	// Cause is why the job exists, Waiting why it does not advance just now,
	// and Outcome why it failed or what else its owner should know.
	Cause   string `json:"cause,omitempty"`
	Waiting string `json:"waiting,omitempty"`
	Outcome string `json:"outcome,omitempty"`
	// Table is the first whose change asked for a reconcile, and is counted its work.
	Table string `json:"table,omitempty"`
	// Obstacle may have gone since it was stored.
	Obstacle Obstacle `json:"obstacle,omitzero"`
	// Request is the request that made the job, so that it is made only once.
	Request string    `json:"request,omitempty"`
	Created time.Time `json:"created"`
	Ended   time.Time `json:"ended,omitzero"`
	// Began is when it was first started.
	Began time.Time `json:"began,omitzero"`
	// Awaited is set once a wait depends on the job, which then does not hold back for others to join it.
	Awaited bool `json:"awaited,omitempty"`
	// Replaces is the number of the oldest job whose work this one has taken on, or zero.
	Replaces int `json:"replaces,omitempty"`
	// Merged is when another trigger last joined the job.
	Merged time.Time `json:"merged,omitzero"`
	// Started is set before the job first looks at anything. Until then it
	// will see every change, so new triggers may join it.
	Started bool `json:"started,omitempty"`
	// Swapping is set before the alias is moved. That request may land even if
	// it is given up, so from then on the generation must stay.
	Swapping bool `json:"swapping,omitempty"`
	// Total estimates the final Rows; zero is unknown.
	Total int64 `json:"total"`
	// Evidence is what the log says about the changes that the job is to bring.
	Evidence Evidence `json:"evidence,omitempty"`
	// Approved is how many documents a person has agreed that the job removes.
	Approved int64 `json:"approved,omitempty"`
	JobProgress
	// Applied is the progress whose writes the index is known to have taken, or nil for none. It is
	// shared between copies: replace it, never change it.
	Applied *JobProgress `json:"applied,omitempty"`
	// Unapplied is set on a job that is done, and can be opened again if its last writes are dropped.
	Unapplied bool `json:"unapplied,omitempty"`

	Lookup    *Lookup    `json:"lookup,omitempty"`
	KeySearch *KeySearch `json:"holders,omitempty"`
	Span      *Span      `json:"span,omitempty"`
	Scope     *Scope     `json:"scope,omitempty"`
	// Queued is set on a catch-up while the leader's queue has every change that it is for.
	Queued bool `json:"queued,omitempty"`
	// From is the position that a catch-up began at.
	From  *Position `json:"from,omitempty"`
	Force bool      `json:"force,omitempty"`
	Adopt bool      `json:"adopt,omitempty"`
	// DeletesIndex is the Identity of the index that has the alias's name, and that the user agreed to delete.
	DeletesIndex string `json:"deletes_index,omitempty"`
}

// AnyIndex is the DeletesIndex of an adoption that an earlier release began, which stored no identity.
const AnyIndex = "*"

// JobProgress is confirmed progress: all before its cursors is acknowledged.
type JobProgress struct {
	Rows   int64            `json:"rows"`
	Cursor watermark.Cursor `json:"cursor,omitzero"`
	// Ranges are the unfinished ranges of the key above Cursor's, in order. A release that does not know
	// them reads on from Cursor to the table's end. They are shared between copies: replace them, never change them.
	Ranges  []watermark.Cursor `json:"ranges,omitempty"`
	Listing ListCursor         `json:"listing,omitzero"`
	History Position           `json:"history,omitzero"`
	// Listed counts the documents that a comparison's search for orphans has passed, and ToList estimates where that ends.
	Listed int64 `json:"listed,omitempty"`
	ToList int64 `json:"to_list,omitempty"`
	// Shards are those whose changes a catch-up cannot trace. It compares them last. Like Ranges, they are shared.
	Shards []Shard `json:"shards,omitempty"`
	// Reconciling is set once a replay or a catch-up has had to fall back on a full pass.
	Reconciling bool   `json:"reconciling,omitempty"`
	Report      Report `json:"report,omitzero"`
}

// Scheduled reports whether the job is a comparison that the leader began because it was due.
func (j Job) Scheduled() bool { return j.Request == "" && (j.Kind == JobVerify || j.Kind == JobRepair) }

// JobStatus describes one job.
type JobStatus struct {
	ID         string   `json:"id"`
	Kind       JobKind  `json:"kind"`
	Index      string   `json:"index"`
	Generation string   `json:"generation"`
	State      JobState `json:"state"`
	// BlocksWait is set while the index lacks committed changes until the job is done.
	// Only a pipeline's Status fills it in.
	BlocksWait bool `json:"blocks_wait,omitempty"`
	// WouldRemove is set, likewise, if the job stopped before a mass delete of so many documents.
	WouldRemove int64             `json:"would_remove,omitempty"`
	Rows        int64             `json:"rows"`
	Total       int64             `json:"total"`
	Listed      int64             `json:"listed,omitempty"`
	ToList      int64             `json:"to_list,omitempty"`
	Cursor      *watermark.Cursor `json:"cursor,omitempty"`
	Cause       string            `json:"cause,omitempty"`
	Waiting     string            `json:"waiting,omitempty"`
	Outcome     string            `json:"outcome,omitempty"`
	Report      Report            `json:"report,omitzero"`
	Created     time.Time         `json:"created"`
	Ended       time.Time         `json:"ended,omitzero"`
}

// Status returns the job as users see it.
func (j Job) Status() JobStatus {
	status := JobStatus{
		ID: j.ID, Kind: j.Kind, Index: j.Alias, Generation: j.Generation, State: j.State, Rows: j.Rows, Total: j.Total,
		Cause: j.Cause, Waiting: j.Waiting, Outcome: j.Outcome, Report: j.Report, Created: j.Created, Ended: j.Ended,
		Listed: j.Listed, ToList: j.ToList,
	}
	if j.Total > 0 && j.Cursor.Phase == watermark.Finished { // no row is left, whatever was estimated
		status.Total = j.Rows
	}
	if j.Cursor.Phase != "" {
		status.Cursor = &j.Cursor
	}
	return status
}

// Err returns why a job that has ended was not done, or nil.
func (j Job) Err() error {
	switch j.State {
	case JobDone:
		return nil
	case JobCancelled:
		return fmt.Errorf("job %s, the %s of %s, was cancelled", j.ID, j.Kind, j.Alias)
	}
	return fmt.Errorf("job %s, the %s of %s, failed: %s", j.ID, j.Kind, j.Alias, j.Outcome)
}
