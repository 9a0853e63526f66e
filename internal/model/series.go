package model

import "time"

// Trigger is a change that was left to a job.
type Trigger struct {
	// Table is empty if the change is no one table's.
	Table  string `json:"table,omitempty"`
	Reason string `json:"reason"`
	// Fix says how such changes could cost less, if that is known.
	Fix string `json:"fix,omitempty"`
}

// JobSeries is the jobs of one kind that one table's changes have caused, each close behind the last.
type JobSeries struct {
	// Trigger is the latest.
	Trigger
	// Kind is JobReconcile also where only some shards are compared.
	Kind JobKind `json:"kind"`
	Jobs int     `json:"jobs"`
	// LastJob is the id of the newest job.
	LastJob string `json:"last_job"`
	// Since is when the first job was asked for, and Latest when the newest was.
	Since  time.Time `json:"since"`
	Latest time.Time `json:"latest"`
}

// Obstacle is what a running job has met at each attempt since it last advanced.
type Obstacle struct {
	Cause string `json:"cause"`
	Fix   string `json:"fix"`
	// Rows is how far the job had come.
	Rows int64 `json:"rows"`
	// Since is the first of those attempts, and Seen the latest.
	Since time.Time `json:"since"`
	Seen  time.Time `json:"seen"`
}
