package pipeline

import "github.com/tidemark/tidemark/internal/model"

// The types below are defined, with their fields, in internal/model.

type (
	// Definition says how the documents of one index are made.
	Definition = model.Definition
	// FieldForm says how a value is written.
	FieldForm = model.FieldForm
	// Selection picks the rows and fields of one table.
	Selection = model.Selection
	// Dependency is one use of a table by an index's documents.
	Dependency = model.Dependency
	// Computed is a field made by SQL over its row's own columns.
	Computed = model.Computed
	// Include embeds rows of another table.
	Include = model.Include
	// Link is the table between the two sides of a many-to-many include.
	Link = model.Link
	// FieldKind is what a field holds, as far as its mapping is concerned.
	FieldKind = model.FieldKind
	// Field describes one field of a document.
	Field = model.Field
)

type (
	// Database is the address of MySQL, which may lead to another server tomorrow.
	Database = model.Database
	// Source is one pinned server.
	Source = model.Source
	// Plan is a definition bound to the schema.
	Plan = model.Plan
	// Document is what MySQL says about one id.
	Document = model.Document
	// Span is a range of time, both ends included.
	Span = model.Span
	// Feed collects changes until they are taken, so batches grow with the load and never wait when idle.
	Feed = model.Feed
	// Changes is a stretch of the feed.
	Changes = model.Changes
	// Stale is what a stretch of the feed means for one plan.
	Stale = model.Stale
	// Lookup names rows of an included table.
	Lookup = model.Lookup
	// Holders names documents by an integer that they hold.
	Holders = model.Holders
	// Position is a place in the feed, with what is needed to read on from there.
	Position = model.Position
	// PollPosition is the last finished round of polling, and the one under way, if any.
	PollPosition = model.PollPosition
	// PollRound is a round that has read the tables before Table, and that one up to After.
	PollRound = model.PollRound
)

type (
	// Cluster is the search cluster's side of the work.
	Cluster = model.Cluster
	// Verdict says what to do about an event that was not written.
	Verdict = model.Verdict
	// Rejection is the cluster's answer to one event that it did not write.
	Rejection = model.Rejection
	// Stored is a document as the index has it.
	Stored = model.Stored
	// Filter narrows a listing.
	Filter = model.Filter
	// ListCursor is the resumable position of a listing.
	ListCursor = model.ListCursor
	// IndexInfo describes an index that exists.
	IndexInfo = model.IndexInfo
	// Store keeps the pipeline's own records.
	Store = model.Store
	// Stamp identifies one write of a stored document.
	Stamp = model.Stamp
	// Failure is a document that could not be written.
	Failure = model.Failure
)

type (
	// Op is what an event asks of a sink.
	Op = model.Op
	// Event is the whole state of one document at one version.
	Event = model.Event
	// Transport carries events from the leader to the sinks.
	Transport = model.Transport
	// Publisher is one leader's end of a Transport.
	Publisher = model.Publisher
	// Backlog is the sinks' distance from the leader.
	Backlog = model.Backlog
	// Sink applies the events of one partition in order.
	Sink = model.Sink
)

type (
	// Tuning is the part of the configuration that paces and bounds the work.
	Tuning = model.Tuning
)

type (
	// Severity says what a Finding means for a run.
	Severity = model.Severity
	// Finding is the result of one check of a server or the configuration.
	Finding = model.Finding
)

type (
	// ConfigError is a mistake in the configuration or the command.
	ConfigError = model.ConfigError
	// EpochBehindError is the ErrEventsLost of a leader whose events the sinks drop, because they have seen a later epoch.
	EpochBehindError = model.EpochBehindError
	// FatalError is a fault that waiting will not cure.
	FatalError = model.FatalError
	// RowError is a query that failed because of the data in some row.
	RowError = model.RowError
)

type (
	// State is the one compare-and-set document of a pipeline.
	State = model.State
	// Lease says who leads.
	Lease = model.Lease
	// TransportState is what the leader remembers of Kafka.
	TransportState = model.TransportState
	// Role is what a generation is for.
	Role = model.Role
	// Generation is one numbered index behind an alias.
	Generation = model.Generation
	// Drift counts the documents that were wrong though no change was on its way.
	Drift = model.Drift
	// Health is the leader's latest view of its own progress.
	Health = model.Health
)

type (
	// JobKind is a kind of long work.
	JobKind = model.JobKind
	// JobState is where a job is in its life.
	JobState = model.JobState
	// Job is stored long work on one generation.
	Job = model.Job
	// JobProgress is confirmed progress: all before its cursors is acknowledged.
	JobProgress = model.JobProgress
	// JobStatus describes one job.
	JobStatus = model.JobStatus
)

type (
	// Inbox is how any process on any host reaches the leader.
	Inbox = model.Inbox
	// Action is what a request asks for.
	Action = model.Action
	// Request is one message to the leader.
	Request = model.Request
	// Reply is the leader's answer.
	Reply = model.Reply
)

type (
	// Report is the result of comparing a table with an index.
	Report = model.Report
	// DifferenceKind is the way in which a document is wrong.
	DifferenceKind = model.DifferenceKind
	// Difference is one wrong document.
	Difference = model.Difference
	// Inspection is one document as MySQL and the index have it now.
	Inspection = model.Inspection
	// InspectedField holds each side's value of one field, as JSON text.
	InspectedField = model.InspectedField
)

type (
	// IndexPlan is how one index differs from the configuration.
	IndexPlan = model.IndexPlan
	// KeyChange is one key of a definition that differs.
	KeyChange = model.KeyChange
	// FieldReport counts the stale documents that differ in one field.
	FieldReport = model.FieldReport
)

// Slot spreads document ids over n lanes or partitions.
func Slot(id string, n int) int { return model.Slot(id, n) }
