package pipeline

import (
	"reflect"
	"slices"
	"strconv"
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
	// Request is the request that made the job, so that it is made only once.
	Request string    `json:"request,omitempty"`
	Created time.Time `json:"created"`
	Ended   time.Time `json:"ended,omitzero"`
	// Started is set before the job first looks at anything. Until then it
	// will see every change, so new triggers may join it.
	Started bool `json:"started,omitempty"`
	// Swapping is set before the alias is moved. That request may land even if
	// it is given up, so from then on the generation must stay.
	Swapping bool `json:"swapping,omitempty"`
	// Total estimates the final Rows; zero is unknown.
	Total int64 `json:"total"`
	JobProgress

	Lookup  *Lookup  `json:"lookup,omitempty"`
	Holders *Holders `json:"holders,omitempty"`
	Span    *Span    `json:"span,omitempty"`
	Force   bool     `json:"force,omitempty"`
	Adopt   bool     `json:"adopt,omitempty"`
}

// JobProgress is confirmed progress: all before its cursors is acknowledged.
type JobProgress struct {
	Rows    int64            `json:"rows"`
	Cursor  watermark.Cursor `json:"cursor,omitzero"`
	Listing ListCursor       `json:"listing,omitzero"`
	History Position         `json:"history,omitzero"`
	// Reconciling is set once a replay or a fan-out has had to fall back on a full pass.
	Reconciling bool   `json:"reconciling,omitempty"`
	Report      Report `json:"report,omitzero"`
}

const (
	endedJobsKept = 30
	// Past these limits a reconcile is cheaper to store, and often to run.
	maxQueuedFanOuts = 64
	maxHolderValues  = 2000
)

func (j *Job) ended() bool { return j.State != JobRunning && j.State != JobPaused }

// owed is whether the index lacks committed changes until the job is done.
func (j *Job) owed() bool {
	return slices.Contains([]JobKind{JobSnapshot, JobReconcile, JobFanOut, JobCascade}, j.Kind)
}

// lacksUntil is whether the job's generation lacks changes until it has ended.
// That includes a rebuild whose index was given the alias before it was filled.
func (s *State) lacksUntil(j *Job) bool {
	if j.Kind != JobRebuild {
		return j.owed()
	}
	g := s.generation(j.Generation)
	return g != nil && !g.Filled
}

// number is the job's place in the order of creation.
func (j *Job) number() int {
	number, _ := strconv.Atoi(j.ID) // ids are made by addJob alone
	return number
}

func (j *Job) fills() bool { return j.Kind == JobSnapshot || j.Kind == JobRebuild }

func (j *Job) end(state JobState, outcome string) {
	j.State, j.Waiting, j.Ended = state, "", time.Now()
	j.Lookup, j.Holders, j.History = nil, nil, Position{}
	if outcome != "" {
		j.Outcome = outcome
	}
}

func (s *State) job(id string) *Job {
	return s.findJob(func(j *Job) bool { return j.ID == id })
}

func (s *State) findJob(match func(*Job) bool) *Job {
	for i := range s.Jobs {
		if match(&s.Jobs[i]) {
			return &s.Jobs[i]
		}
	}
	return nil
}

func (s *State) openJob(index string, match func(*Job) bool) *Job {
	return s.findJob(func(j *Job) bool { return j.Generation == index && !j.ended() && match(j) })
}

func (s *State) addJob(g Generation, job Job) string {
	s.LastJob++
	job.ID = strconv.Itoa(s.LastJob)
	job.Alias, job.Generation = g.Alias, g.Index()
	job.State, job.Created = JobRunning, time.Now()
	s.Jobs = append(s.Jobs, job)
	s.forgetOldJobs()
	return job.ID
}

// forgetOldJobs keeps the state small. A requested job stays for a minute in
// any case, because a command may be waiting to read its outcome.
func (s *State) forgetOldJobs() {
	kept := 0
	for i := len(s.Jobs) - 1; i >= 0; i-- {
		job := &s.Jobs[i]
		if !job.ended() || job.Request != "" && time.Since(job.Ended) < time.Minute {
			continue
		}
		if kept++; kept > endedJobsKept {
			s.Jobs = slices.Delete(s.Jobs, i, i+1)
		}
	}
}

// passAhead is whether a full pass that has yet to start will cover any change.
func (s *State) passAhead(index string) bool {
	return s.openJob(index, func(j *Job) bool { return !j.Started && (j.Kind == JobReconcile || j.fills()) }) != nil
}

// doubt owes the generation a reconcile, and reports whether that is a new job.
func (s *State) doubt(index, cause string) bool {
	g := s.generation(index)
	if g == nil || s.passAhead(index) {
		return false
	}
	s.addJob(*g, Job{Kind: JobReconcile, Cause: cause})
	return true
}

// owePasses owes each index a reconcile, unless it has had a full pass since a job.
func (s *State) owePasses(indexes []string, since int) {
	for _, index := range indexes {
		pass := s.findJob(func(j *Job) bool {
			return j.Generation == index && j.number() > since && (j.Kind == JobReconcile || j.fills()) && (!j.ended() || j.State == JobDone)
		})
		if pass == nil {
			s.doubt(index, "asked for")
		}
	}
}

func (s *State) doubtAll(cause string) {
	for _, g := range s.Generations {
		s.doubt(g.Index(), cause)
	}
}

func (s *State) oweFanOut(index string, lookup Lookup) {
	g, queued := s.generation(index), 0
	same := s.openJob(index, func(j *Job) bool {
		if j.Kind == JobFanOut {
			queued++
		}
		return !j.Started && reflect.DeepEqual(j.Lookup, &lookup)
	})
	switch {
	case g == nil || same != nil || s.passAhead(index):
	case queued >= maxQueuedFanOuts:
		s.doubt(index, "too many widely used rows changed at once")
	default:
		s.addJob(*g, Job{Kind: JobFanOut, Cause: "a widely used row of " + lookup.Step + " changed", Lookup: &lookup})
	}
}

func (s *State) oweCascade(index string, holders Holders) {
	g := s.generation(index)
	if g == nil || s.passAhead(index) {
		return
	}
	queued := s.openJob(index, func(j *Job) bool {
		return !j.Started && j.Holders != nil && slices.Equal(j.Holders.Field, holders.Field)
	})
	if queued != nil {
		holders.Values = slices.Concat(queued.Holders.Values, holders.Values)
	}
	switch {
	case len(holders.Values) > maxHolderValues:
		s.doubt(index, "a foreign key cascaded from too many rows at once")
	case queued != nil:
		queued.Holders = &holders
	default:
		s.addJob(*g, Job{Kind: JobCascade, Cause: "rows changed without their keys being logged", Holders: &holders})
	}
}
