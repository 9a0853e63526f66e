package pipeline

import "github.com/tidemark/tidemark/internal/model"

// The kinds of field.
const (
	FieldInteger  = model.FieldInteger
	FieldUnsigned = model.FieldUnsigned
	FieldNumber   = model.FieldNumber
	FieldBoolean  = model.FieldBoolean
	FieldKeyword  = model.FieldKeyword
	FieldString   = model.FieldString
	FieldText     = model.FieldText
	FieldDate     = model.FieldDate
	FieldBinary   = model.FieldBinary
	FieldPoint    = model.FieldPoint
	FieldOpaque   = model.FieldOpaque
	FieldObject   = model.FieldObject
	FieldKeyed    = model.FieldKeyed
	FieldVector   = model.FieldVector
)

// The verdicts.
const (
	TryAgain   = model.TryAgain
	Refused    = model.Refused
	Superseded = model.Superseded
)

// The operations.
const (
	Put    = model.Put
	Delete = model.Delete
	Fail   = model.Fail
)

// The severities.
const (
	Passed    = model.Passed
	Warning   = model.Warning
	Problem   = model.Problem
	Unchecked = model.Unchecked
)

// The roles.
const (
	Live     = model.Live
	Building = model.Building
	Previous = model.Previous
)

// The kinds of job.
const (
	JobSnapshot  = model.JobSnapshot
	JobReconcile = model.JobReconcile
	JobFanOut    = model.JobFanOut
	JobCascade   = model.JobCascade
	JobExpire    = model.JobExpire
	JobRebuild   = model.JobRebuild
	JobRollback  = model.JobRollback
	JobReplay    = model.JobReplay
	JobRepair    = model.JobRepair
	JobVerify    = model.JobVerify
	JobRetry     = model.JobRetry
	JobCatchUp   = model.JobCatchUp
	JobShards    = model.JobShards
)

// The states of a job.
const (
	JobRunning   = model.JobRunning
	JobPaused    = model.JobPaused
	JobDone      = model.JobDone
	JobCancelled = model.JobCancelled
	JobFailed    = model.JobFailed
)

// The actions.
const (
	AskWait   = model.AskWait
	AskJob    = model.AskJob
	AskPause  = model.AskPause
	AskResume = model.AskResume
	AskCancel = model.AskCancel
	AskForce  = model.AskForce
)

// The kinds of difference.
const (
	Missing  = model.Missing
	Outdated = model.Outdated
	Orphaned = model.Orphaned
)
