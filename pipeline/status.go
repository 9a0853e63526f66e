package pipeline

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

// Status is a pipeline as its stored state describes it. Its JSON form is the
// output of `status --json`.
type Status struct {
	Name string `json:"name"`
	// Leader is nil when nobody holds the lease.
	Leader     *LeaderStatus    `json:"leader"`
	Checkpoint CheckpointStatus `json:"checkpoint"`
	// LagSeconds is the age of the oldest change that may not be in the index.
	LagSeconds float64 `json:"lag_seconds"`
	// SyncedTo is a time before which the feed's every change was applied.
	SyncedTo     time.Time `json:"synced_to,omitzero"`
	Stalled      string    `json:"stalled,omitempty"`
	KafkaBacklog int64     `json:"kafka_backlog"`
	// EventsPublished counts the documents that the leader has sent on in its epoch.
	EventsPublished int64                  `json:"events_published"`
	Indexes         map[string]IndexStatus `json:"indexes"`
	Jobs            []JobStatus            `json:"jobs"`
	Failures        int                    `json:"failures"`
}

// LeaderStatus describes the holder of the lease.
type LeaderStatus struct {
	ID        string          `json:"id"`
	Epoch     watermark.Epoch `json:"epoch"`
	Alive     bool            `json:"alive"`
	RenewedAt time.Time       `json:"renewed_at"`
}

// CheckpointStatus is the position that a restart resumes from.
type CheckpointStatus struct {
	File    string `json:"file"`
	Offset  uint64 `json:"offset"`
	GTIDSet string `json:"gtid_set"`
	// PolledThrough is the safe watermark in poll mode, on MySQL's clock.
	PolledThrough time.Time `json:"polled_through,omitzero"`
	// ReadTo is a time before which every commit was read.
	ReadTo time.Time `json:"read_to,omitzero"`
	// PurgedAt is the earliest that MySQL will expire the binlog at this position.
	PurgedAt time.Time `json:"purged_at,omitzero"`
}

// IndexStatus describes one alias.
type IndexStatus struct {
	Generations []GenerationStatus `json:"generations"`
	// RebuildDue is set when the configured definition is not the live one, or
	// the live mapping no longer fits. RebuildReason says which.
	RebuildDue    bool   `json:"rebuild_due"`
	RebuildReason string `json:"rebuild_reason,omitempty"`
	// The rest describes the live generation. Its lag also counts the jobs that it
	// is owed, and the time for which it has been paused or suspended.
	LagSeconds float64   `json:"lag_seconds"`
	SyncedTo   time.Time `json:"synced_to,omitzero"`
	Drift      Drift     `json:"drift,omitzero"`
}

// GenerationStatus describes one generation.
type GenerationStatus struct {
	Number   int    `json:"number"`
	Index    string `json:"index"`
	State    Role   `json:"state"`
	Failures int    `json:"failures"`
	// Problem is why the generation may lack changes that no job will bring.
	Problem string `json:"problem,omitempty"`
}

// JobStatus describes one job.
type JobStatus struct {
	ID         string            `json:"id"`
	Kind       JobKind           `json:"kind"`
	Index      string            `json:"index"`
	Generation string            `json:"generation"`
	State      JobState          `json:"state"`
	Rows       int64             `json:"rows"`
	Total      int64             `json:"total"`
	Cursor     *watermark.Cursor `json:"cursor,omitempty"`
	Cause      string            `json:"cause,omitempty"`
	Waiting    string            `json:"waiting,omitempty"`
	Outcome    string            `json:"outcome,omitempty"`
	Report     Report            `json:"report,omitzero"`
	Created    time.Time         `json:"created"`
	Ended      time.Time         `json:"ended,omitzero"`
}

// Status returns the job as users see it.
func (j Job) Status() JobStatus {
	status := JobStatus{
		ID: j.ID, Kind: j.Kind, Index: j.Alias, Generation: j.Generation, State: j.State, Rows: j.Rows, Total: j.Total,
		Cause: j.Cause, Waiting: j.Waiting, Outcome: j.Outcome, Report: j.Report, Created: j.Created, Ended: j.Ended,
	}
	if j.Cursor.Phase != "" {
		status.Cursor = &j.Cursor
	}
	return status
}

// Status reads the stored state, so it works with no process running.
func (n *Node) Status(ctx context.Context) (Status, error) {
	o := n.options
	state, _, err := o.Store.LoadState(ctx)
	if err != nil {
		return Status{}, err
	}
	failures, err := o.Store.CountFailures(ctx)
	if err != nil {
		return Status{}, err
	}
	health, led := state.Health, state.Lease.alive()
	lag := health.lag(led)
	status := Status{
		Name:       o.Name,
		Checkpoint: CheckpointStatus{File: state.Checkpoint.File, Offset: state.Checkpoint.Offset, GTIDSet: state.Checkpoint.GTIDs, ReadTo: health.ReadTo},
		LagSeconds: lag.Seconds(), SyncedTo: health.SyncedTo, KafkaBacklog: health.Backlog, EventsPublished: health.Published,
		Indexes: map[string]IndexStatus{}, Jobs: []JobStatus{},
	}
	if health.Retention > 0 && !health.ReadTo.IsZero() {
		status.Checkpoint.PurgedAt = health.ReadTo.Add(health.Retention)
	}
	if poll := state.Checkpoint.Poll; poll != nil {
		status.Checkpoint.PolledThrough = poll.Through
	}
	if state.Lease.Owner != "" {
		status.Leader = &LeaderStatus{ID: state.Lease.Owner, Epoch: state.Epoch, Alive: led, RenewedAt: state.Lease.RenewedAt}
	}
	if led {
		status.Stalled = health.stalled(o.StallAfter)
	}
	for alias := range o.Indexes {
		status.Indexes[alias] = IndexStatus{Generations: []GenerationStatus{}, LagSeconds: lag.Seconds()}
	}
	for _, g := range state.Generations {
		generation := GenerationStatus{Number: g.Number, Index: g.Index(), State: g.Role, Failures: failures[g.Index()]}
		if err := g.incomplete(); err != nil {
			generation.Problem = err.Error()
		}
		index := status.Indexes[g.Alias]
		index.Generations = append(index.Generations, generation)
		if configured, listed := o.Indexes[g.Alias]; listed && g.Role == Live {
			index.RebuildReason = g.rebuildReason(configured)
			index.RebuildDue = index.RebuildReason != ""
			index.LagSeconds, index.SyncedTo, index.Drift = state.lagOf(g, lag).Seconds(), g.SyncedTo, g.Drift
			status.LagSeconds = max(status.LagSeconds, index.LagSeconds)
		}
		status.Indexes[g.Alias] = index
		status.Failures += generation.Failures
	}
	for _, job := range state.Jobs {
		status.Jobs = append(status.Jobs, job.Status())
	}
	return status, nil
}
