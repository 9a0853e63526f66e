package model

import (
	"time"
)

// Listing is what `apply` or `drop` last decided about an index. It outranks the
// configuration of a process that started before it.
type Listing struct {
	Time    time.Time `json:"time"`
	Dropped bool      `json:"dropped,omitempty"`
}

// PlanAction is what `apply` does about one index.
type PlanAction string

// The actions.
const (
	PlanNothing PlanAction = "none"
	PlanCreate  PlanAction = "create"
	PlanUpdate  PlanAction = "update"
	PlanRebuild PlanAction = "rebuild"
	// PlanReconcile compares an index with another set of databases.
	PlanReconcile PlanAction = "reconcile"
	// PlanFinish sees a job through that has begun already.
	PlanFinish PlanAction = "finish"
	// PlanUnlisted is for an index that the configuration no longer has.
	PlanUnlisted PlanAction = "unlisted"
)

// The flags of `apply` that a plan can require.
const (
	NewSourceFlag = "--new-source"
	PruneFlag     = "--prune"
)

// IndexPlan is how one index differs from the configuration.
type IndexPlan struct {
	Index   string      `json:"index"`
	Action  PlanAction  `json:"action"`
	Reasons []string    `json:"reasons,omitempty"`
	Changes []KeyChange `json:"changes,omitempty"`
	// Savings are costs of the live generation that a rebuild would end. `apply` does not rebuild for them.
	Savings []string `json:"savings,omitempty"`
	// Rows estimates what is to be loaded.
	Rows int64 `json:"rows"`
	// Texts is set if the load has embeddings.
	Texts *TextCount `json:"texts,omitempty"`
	// Deletes is how many of the Documents that are served would go. They are counted only if other rows are to be read.
	Deletes   int64 `json:"deletes,omitempty"`
	Documents int64 `json:"documents,omitempty"`
	// Requires is the flag without which `apply` refuses the plan.
	Requires string `json:"requires,omitempty"`
	// Finishes and Cancels are ids of open jobs.
	Finishes string `json:"finishes,omitempty"`
	Cancels  string `json:"cancels,omitempty"`
	// Generations are the indexes that dropping an unlisted one deletes.
	Generations []string `json:"generations,omitempty"`
}

// KeyChange is one key of a definition. From and To are JSON text, or "" where the key is not set.
type KeyChange struct {
	Key     string `json:"key"`
	From    string `json:"from"`
	To      string `json:"to"`
	InPlace bool   `json:"in_place"`
}

// AgainstKey is the key of a ConfigError about the other index of a comparison.
const AgainstKey = "--against"
