package pipeline

import (
	"cmp"
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/changes"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/health"
	"github.com/tidemark/tidemark/pipeline/internal/job"
	"github.com/tidemark/tidemark/pipeline/internal/state"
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
	Jobs            []model.JobStatus      `json:"jobs"`
	Failures        int                    `json:"failures"`
	// Servers describes each MySQL server, where there are several. Checkpoint then has no position.
	Servers map[string]ServerStatus `json:"servers,omitempty"`
	// Causes are the reasons why the pipeline is not well, the worst first.
	Causes []Cause `json:"causes"`
}

// Cause is one reason why a pipeline is not well, with the next step. Its Code never changes.
type Cause = cause.Cause

// ServerStatus describes one of several MySQL servers.
type ServerStatus struct {
	Checkpoint CheckpointStatus `json:"checkpoint"`
	// LagSeconds is how long ago its changes were last read to the end, or zero while reading keeps up.
	LagSeconds float64 `json:"lag_seconds"`
	// Down is why the leader cannot use it, and DownSince when that was first seen.
	Down      string    `json:"down,omitempty"`
	DownSince time.Time `json:"down_since,omitzero"`
	// CapturedBy is the process that reads it for the leader, if one does.
	CapturedBy string `json:"captured_by,omitempty"`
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
	// Pattern is its name in the configuration, if it is an entry of a for_each.
	Pattern     string             `json:"pattern,omitempty"`
	Generations []GenerationStatus `json:"generations"`
	// RebuildDue is set when the configured definition is not the live one, or
	// the live mapping no longer fits. RebuildReason says which.
	RebuildDue    bool   `json:"rebuild_due"`
	RebuildReason string `json:"rebuild_reason,omitempty"`
	// Failures counts the documents that have failed in any of the generations, each once.
	Failures int `json:"failures"`
	// FileOutdated is set, and no rebuild is due for it, if the live definition is newer than this process's.
	FileOutdated bool `json:"file_outdated,omitempty"`
	// The rest describes the live generation. Its lag also counts the jobs that it
	// needs, and the time for which it has been blocked, paused or suspended.
	LagSeconds float64     `json:"lag_seconds"`
	SyncedTo   time.Time   `json:"synced_to,omitzero"`
	Drift      model.Drift `json:"drift,omitzero"`
	// VerifiedAt is when the leader's last comparison began that left the index equal to MySQL.
	VerifiedAt time.Time `json:"verified_at,omitzero"`
	// MassDelete is set while a job waits for approval to remove many documents.
	MassDelete *model.MassDelete `json:"mass_delete,omitempty"`
	// Stalled is the pipeline's stall, or else this index's own.
	Stalled string `json:"stalled,omitempty"`
	// Tables are those that feed it.
	Tables []model.Dependency `json:"tables,omitempty"`
	// Work is what each table's changes have cost the live generation, in all processes.
	Work *model.Work `json:"work,omitempty"`
	// Unlisted is set if the configuration lacks the index. Its lag is then no part of the pipeline's.
	Unlisted bool `json:"unlisted,omitempty"`
}

// GenerationStatus describes one generation.
type GenerationStatus struct {
	Number   int        `json:"number"`
	Index    string     `json:"index"`
	State    model.Role `json:"state"`
	Failures int        `json:"failures"`
	// PendingVectors counts the documents that have waited for a vector for more than a moment.
	PendingVectors int64 `json:"pending_vectors,omitempty"`
	// Problem is why the generation may lack changes that no job will bring.
	Problem string `json:"problem,omitempty"`
	// Blocked is why its index takes no writes.
	Blocked string `json:"blocked,omitempty"`
}

// Status reads the stored state, so it works with no process running.
func (n *Node) Status(ctx context.Context) (Status, error) {
	o := n.options
	doc, _, err := o.Store.State().Load(ctx)
	if err != nil {
		return Status{}, err
	}
	failures, err := o.Store.CountFailures(ctx)
	if err != nil {
		return Status{}, err
	}
	s, health, led := state.New(doc, job.Traits), doc.Health, state.Alive(doc.Lease)
	o.Indexes = n.noteListed(s)
	lag := s.Lag(led)
	status := Status{
		Name: o.Name, Checkpoint: checkpointStatus(doc.Checkpoint, health),
		LagSeconds: lag.Seconds(), SyncedTo: health.SyncedTo, KafkaBacklog: health.Backlog, EventsPublished: health.Published,
		Indexes: map[string]IndexStatus{}, Jobs: []model.JobStatus{},
	}
	if doc.Lease.Owner != "" {
		status.Leader = &LeaderStatus{ID: doc.Lease.Owner, Epoch: doc.Epoch, Alive: led, RenewedAt: doc.Lease.RenewedAt}
	}
	if led {
		status.Stalled = s.Health().Describe(s.Stalled(o.StallAfter))
	}
	status.addServers(doc, led)
	for alias, d := range o.Indexes {
		status.Indexes[alias] = IndexStatus{Pattern: d.ForEach.Pattern, Generations: []GenerationStatus{}, LagSeconds: lag.Seconds(), Stalled: status.Stalled}
	}
	for _, g := range doc.Generations {
		generation := GenerationStatus{Number: g.Number, Index: g.Index(), State: g.Role, Failures: failures[g.Index()], Blocked: g.Block.Cause}
		generation.PendingVectors = g.Pending.Documents
		if err := state.Incomplete(g); err != nil {
			generation.Problem = err.Error()
		}
		index := status.Indexes[g.Alias]
		index.Generations = append(index.Generations, generation)
		configured, listed := o.Indexes[g.Alias]
		index.Unlisted = !listed
		if !listed && g.Role == model.Live {
			index.Pattern = g.Definition.ForEach.Pattern
		}
		if g.Role == model.Live {
			index.LagSeconds, index.SyncedTo, index.Drift, index.Tables = s.LagOf(g, lag).Seconds(), g.SyncedTo, g.Drift, g.Tables
			index.VerifiedAt, index.MassDelete, index.Work = g.Verified, g.MassDelete, g.Work
		}
		if listed && g.Role == model.Live {
			index.FileOutdated = state.Outdates(g, configured, n.started)
			index.RebuildReason = rebuildReason(g, configured, index.FileOutdated)
			index.RebuildDue = index.RebuildReason != ""
			if led && g.Skipped && time.Since(g.Block.Since) > o.StallAfter {
				index.Stalled = cmp.Or(index.Stalled, "writing to "+g.Index()+": "+g.Block.Cause)
			}
			if led && state.Halted(g) == "" && g.Wait.Action != "" && time.Since(g.Wait.Since) > o.StallAfter {
				index.Stalled = cmp.Or(index.Stalled, "waiting to "+g.Wait.Action)
			}
			status.LagSeconds, status.Stalled = max(status.LagSeconds, index.LagSeconds), cmp.Or(status.Stalled, index.Stalled)
		}
		status.Indexes[g.Alias] = index
	}
	if err := n.countFailedDocuments(ctx, &status); err != nil {
		return Status{}, err
	}
	for _, stored := range doc.Jobs {
		shown := stored.Status()
		shown.BlocksWait = s.BlocksWait(stored)
		if g, _ := s.Generation(stored.Generation); s.Stopped(stored) {
			shown.WouldRemove = g.MassDelete.Documents
		}
		status.Jobs = append(status.Jobs, shown)
	}
	status.Causes, err = n.judge(ctx, s, status, failures)
	status.Causes = n.withEntryCauses(status.Causes, s, o.Indexes)
	return status, err
}

// A lease that was renewed within this time leaves no room for an outage worth a request.
const freshLease = 2 * time.Second

func (n *Node) judge(ctx context.Context, s *state.State, status Status, failures map[string]int) (_ []Cause, err error) {
	facts := health.Facts{State: s, Listed: map[string]health.Configured{}, Failures: failures, Tuning: n.options.Tuning}
	for alias, index := range status.Indexes {
		if !index.Unlisted {
			facts.Listed[alias] = health.Configured{RebuildReason: index.RebuildReason, Outdated: index.FileOutdated}
		}
	}
	if status.Leader == nil || time.Since(status.Leader.RenewedAt) > freshLease {
		if facts.MySQL, _, err = n.options.Store.Outage().Load(ctx); err != nil {
			return nil, err
		}
	}
	return health.Judge(facts), nil
}

func (s *Status) addServers(doc model.State, led bool) {
	if doc.Health.Servers == nil {
		return
	}
	s.Servers = map[string]ServerStatus{}
	for _, h := range *doc.Health.Servers {
		own := doc.Health
		if h.ReadTo.Before(own.ReadTo) {
			own.ReadTo = h.ReadTo
		}
		server := ServerStatus{Checkpoint: checkpointStatus(doc.Checkpoint.Servers[h.Name], own), Down: h.Down, DownSince: h.Since}
		if led {
			server.CapturedBy = h.Delegate
		}
		if since := cmp.Or(h.ReadTo, h.Since); (h.Behind || !led) && !since.IsZero() {
			server.LagSeconds = time.Since(since).Seconds()
		}
		if c := server.Checkpoint; !c.ReadTo.IsZero() && c.ReadTo.Before(s.Checkpoint.ReadTo) {
			s.Checkpoint.ReadTo, s.Checkpoint.PurgedAt = c.ReadTo, c.PurgedAt
		}
		s.Servers[h.Name] = server
	}
}

func checkpointStatus(at model.Position, health model.Health) CheckpointStatus {
	status := CheckpointStatus{File: at.File, Offset: at.Offset, GTIDSet: at.GTIDs, ReadTo: health.ReadTo}
	if health.Retention > 0 && !health.ReadTo.IsZero() {
		status.PurgedAt = health.ReadTo.Add(health.Retention)
	}
	if at.Poll != nil {
		status.PolledThrough = at.Poll.Through
	}
	return status
}

// rebuildReason says why the live generation g is due a rebuild, or returns "".
func rebuildReason(g model.Generation, configured model.Definition, outdated bool) string {
	if !outdated && changes.NeedRebuild(g.Definition, configured) {
		return "the definition has changed"
	}
	return g.RebuildReason
}
