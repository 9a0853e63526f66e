package model

import (
	"time"

	"github.com/tidemark/tidemark/watermark"
)

// Inbox is how any process on any host reaches the leader.
type Inbox struct {
	Requests []Request `json:"requests"`
}

// Action is what a request asks for.
type Action string

// The actions.
const (
	AskWait   Action = "wait"
	AskJob    Action = "job"
	AskPause  Action = "pause"
	AskResume Action = "resume"
	AskCancel Action = "cancel"
	// AskForce resumes a job that stopped before a mass delete, and approves the deletes that it counted.
	AskForce Action = "force"
	// AskApply lists an index with the request's definition: it is created, or changed in place if it can be.
	AskApply Action = "apply"
	// AskDrop retires an index. With Force it does so even if the leader's configuration has it.
	AskDrop Action = "drop"
	// AskReconcile is a sink's report that changes were lost. Nobody awaits it.
	AskReconcile Action = "reconcile"
	// AskLateWrites is a sink's report that writes may land late. Nobody awaits it.
	AskLateWrites Action = "late_writes"
	// AskSkip is a sink's report that one index's writes do not get through. Nobody awaits it.
	AskSkip Action = "skip"
	// AskCount is another process's report of the work that it has done. Nobody awaits it.
	AskCount Action = "count"
)

// Request is one message to the leader. It stays in the inbox until it is
// answered, so a new leader takes over what the last one left.
type Request struct {
	ID     string `json:"id"`
	Action Action `json:"action"`
	// Alias narrows a wait, and names a job's index.
	Alias string `json:"alias,omitempty"`
	// Aliases are the asker's indexes, which a leader with an older
	// configuration may lack. Ask fills them in for a wait.
	Aliases []string `json:"aliases,omitempty"`
	// Only narrows a wait to several indexes.
	Only []string `json:"only,omitempty"`
	// PublishedOnly ends a wait when Kafka, not the index, has the changes.
	PublishedOnly bool `json:"published_only,omitempty"`
	// IgnoreReplication makes a wait cover only what a replica has applied.
	IgnoreReplication bool `json:"ignore_replication,omitempty"`
	// SkipEmbeddings lets a wait pass while vectors are pending.
	SkipEmbeddings bool `json:"skip_embeddings,omitempty"`
	// Reread narrows to these ids the failures that a wait reads again because MySQL raised them.
	Reread []string `json:"reread,omitempty"`
	// Reconcile makes a wait compare everything. A full pass with a number above
	// LastJob, which Ask fills in, began after the request and will do.
	Reconcile bool `json:"reconcile,omitempty"`
	LastJob   int  `json:"last_job,omitempty"`
	// JobID names the job to pause, resume or cancel.
	JobID string `json:"job_id,omitempty"`

	Kind       JobKind     `json:"kind,omitempty"`
	Definition *Definition `json:"definition,omitempty"`
	Span       *Span       `json:"span,omitempty"`
	Force      bool        `json:"force,omitempty"`
	Adopt      bool        `json:"adopt,omitempty"`
	// Definitions, by alias, take the place of Alias and Definition in an apply of several indexes.
	Definitions map[string]Definition `json:"definitions,omitempty"`
	// DeletesIndex goes with Adopt: see Job.
	DeletesIndex string `json:"deletes_index,omitempty"`

	Cause      string          `json:"cause,omitempty"`
	Above      watermark.Epoch `json:"above,omitempty"`
	LateWrites []LateWrites    `json:"late_writes,omitempty"`
	Refusal    Refusal         `json:"refusal,omitzero"`
	// Work is by the generation's index.
	Work map[string]Work `json:"work,omitempty"`

	Reply *Reply `json:"reply,omitempty"`
}

// Refusal says why an index's writes do not get through.
type Refusal struct {
	Index  string `json:"index"`
	Reason string `json:"reason"`
}

// Reply is the leader's answer.
type Reply struct {
	Time    time.Time `json:"time"`
	JobID   string    `json:"job_id,omitempty"`
	Problem string    `json:"problem,omitempty"`
	// Misuse marks a Problem as the asker's mistake.
	Misuse bool `json:"misuse,omitempty"`
	// Paused marks a Problem that failed documents caused.
	Paused bool `json:"paused,omitempty"`
}
