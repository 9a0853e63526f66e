package model

import (
	"time"

	"github.com/tidemark/tidemark/watermark"
)

// Delegates lists the processes that offer to capture a server for the leader, and those that it chose.
type Delegates struct {
	Offers map[string]Offer `json:"offers,omitempty"`
	Epoch  watermark.Epoch  `json:"epoch"`
	// Chosen has the process for each delegated server in that epoch.
	Chosen map[string]string `json:"chosen,omitempty"`
}

// Offer holds until a time unless it is renewed.
type Offer struct {
	Servers []string  `json:"servers"`
	Until   time.Time `json:"until"`
}

// Assignment is all that a leader wants of the delegate for one server. Only the leader writes it.
type Assignment struct {
	Epoch watermark.Epoch `json:"epoch"`
	// Revision rises with every save.
	Revision int      `json:"revision"`
	Identity string   `json:"identity"`
	From     Position `json:"from"`
	// Partitions are the ends of those in use.
	Partitions  []int64              `json:"partitions"`
	Generations []AssignedGeneration `json:"generations"`
	// Lenders are the live generations with embeddings, whose vectors other generations may take.
	Lenders []Generation `json:"lenders,omitempty"`
	// Processes counts those that capture, the leader too. They share the models' rate caps.
	Processes int `json:"processes,omitempty"`
	// Served are the indexes whose users the delegate's share of a job gives way to.
	Served []string `json:"served,omitempty"`
	// Steps are those that are not known to be done.
	Steps []Step `json:"steps,omitempty"`
	// Recorded counts the entries of Outcome.Deferred that the leader has taken.
	Recorded int `json:"recorded,omitempty"`
}

// AssignedGeneration is a generation that the leader follows.
type AssignedGeneration struct {
	Alias      string     `json:"alias"`
	Number     int        `json:"number"`
	Definition Definition `json:"definition"`
	// Shards is the digest of those that the leader can read on the server.
	Shards    string `json:"shards"`
	Following bool   `json:"following,omitempty"`
	// Departed are the shards whose drop the log may yet show.
	Departed []Shard `json:"departed,omitempty"`
}

// StepKind is what a step asks for.
type StepKind string

// The kinds of step.
const (
	StepConfirm StepKind = "confirm"
	StepSettle  StepKind = "settle"
	StepFlush   StepKind = "flush"
	StepPage    StepKind = "page"
)

// Step is a part of a barrier, or a page of a job.
type Step struct {
	Number  int      `json:"number"`
	Kind    StepKind `json:"kind"`
	Hurried bool     `json:"hurried,omitempty"`

	// Indexes are those to flush.
	Indexes []string `json:"indexes,omitempty"`

	Index   string   `json:"index,omitempty"`
	IDs     []string `json:"ids,omitempty"`
	Filling bool     `json:"filling,omitempty"`
	Origin  Origin   `json:"origin,omitzero"`
	// Shards has the shard that each id was scanned in, where that matters.
	Shards []string `json:"origins,omitempty"`
}

// Outcome is what a delegate has done in an epoch. Only the delegate writes it.
type Outcome struct {
	Epoch watermark.Epoch `json:"epoch"`
	// Position has nothing before it that is not published, or in Deferred.
	Position *Position `json:"position,omitempty"`
	// Ends follow all that it has published.
	Ends []int64 `json:"ends,omitempty"`
	// Deferred is the work that takes a job, without its first Recorded entries.
	Deferred []Deferred `json:"deferred,omitempty"`
	Recorded int        `json:"recorded,omitempty"`
	// Done has the numbers of the assignment's steps that are done.
	Done      []int `json:"done,omitempty"`
	Published int64 `json:"published"`
	// Progress rises while live changes move.
	Progress int64 `json:"progress"`

	// Ended is why the delegate has stopped. Lost is set if events were lost, and Faulty if it may fail again.
	Ended  string `json:"ended,omitempty"`
	Lost   bool   `json:"lost,omitempty"`
	Faulty bool   `json:"faulty,omitempty"`
}

// Deferred is a change to an index that is left to a job. It has one of ReconcileReason, KeySearch, Lookup and CatchUp.
type Deferred struct {
	Index           string  `json:"index"`
	ReconcileReason string  `json:"doubt,omitempty"`
	ReconcileShards []Shard `json:"doubted,omitempty"`
	// Trigger and Evidence go with ReconcileReason.
	Trigger   Trigger    `json:"trigger,omitzero"`
	Evidence  Evidence   `json:"evidence,omitempty"`
	KeySearch *KeySearch `json:"holders,omitempty"`
	Lookup    *Lookup    `json:"lookup,omitempty"`
	// CatchUp leaves the index behind the checkpoint. Queued goes with it, and is never stored: see Job.
	CatchUp bool `json:"catch_up,omitempty"`
	Queued  bool `json:"-"`
}
