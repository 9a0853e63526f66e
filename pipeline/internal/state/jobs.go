package state

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

const endedJobsKept = 30

// Traits is what the state needs to know about a kind of job.
type Traits struct {
	// BlocksWait: the index lacks committed changes until the job is done, so `wait`
	// must wait for it, and it is tried again where another job would fail.
	BlocksWait bool
	// FullPass: the job covers every change that was made before it started.
	FullPass bool
	// Fills: the job scans the table into a new generation.
	Fills bool
	// MovesAlias: the job ends by giving its generation the alias.
	MovesAlias bool
	// ReadOnly: the job changes no document.
	ReadOnly bool
	// Removes: the job may delete documents because a comparison finds no rows for them.
	Removes bool
}

// IsOpen reports whether a job has yet to end.
func IsOpen(j model.Job) bool { return j.State == model.JobRunning || j.State == model.JobPaused }

// number is the job's place in the order of creation.
func number(j model.Job) int {
	number, _ := strconv.Atoi(j.ID) // ids are made by addJob alone
	return number
}

// place is the number of the oldest job whose work j does.
func place(j model.Job) int { return cmp.Or(j.Replaces, number(j)) }

// LastJob is the number of the newest job.
func (s *State) LastJob() int { return s.doc.LastJob }

// JobChanges rises whenever a job is added, awaited, paused, resumed or ended.
func (s *State) JobChanges() int { return s.jobChanges }

// Job finds a job by its id.
func (s *State) Job(id string) (model.Job, bool) { return copyOf(s.job(id)) }

// JobFor finds the job that a request made.
func (s *State) JobFor(requestID string) (model.Job, bool) {
	return copyOf(first(s.doc.Jobs, func(j model.Job) bool { return j.Request == requestID }))
}

// AnyOpenJob reports whether an open job matches.
func (s *State) AnyOpenJob(match func(model.Job) bool) bool {
	return slices.ContainsFunc(s.doc.Jobs, func(j model.Job) bool { return IsOpen(j) && match(j) })
}

// OpenFill finds the job that is filling an index.
func (s *State) OpenFill(index string) (model.Job, bool) {
	return copyOf(s.openJob(index, func(j model.Job) bool { return s.traits(j.Kind).Fills }))
}

// BlocksWait reports whether the job is open and its generation lacks changes until
// it ends. That includes a rebuild whose index was given the alias before it was filled.
func (s *State) BlocksWait(j model.Job) bool {
	traits, g := s.traits(j.Kind), s.generation(j.Generation)
	return IsOpen(j) && (traits.BlocksWait || traits.Fills && g != nil && !g.Filled)
}

// WaitIsBlocked reports whether a job with a number up to last blocks a wait for the indexes.
// One that needs a person's word on a mass delete does not: its generation is Incomplete, which fails the wait.
func (s *State) WaitIsBlocked(indexes []string, last int) bool {
	return s.AnyOpenJob(func(j model.Job) bool {
		return place(j) <= last && slices.Contains(indexes, j.Generation) && s.BlocksWait(j) && s.HeldByMassDelete(j) == nil
	})
}

// NoteAwaited marks the jobs that a wait for the indexes depends on now. It returns the number of the newest job.
func (s *State) NoteAwaited(indexes ...string) (last int) {
	for _, index := range indexes {
		for job := range s.openJobs(index) {
			if !job.Awaited && s.BlocksWait(*job) {
				job.Awaited = true
				s.jobChanges++
			}
		}
	}
	return s.doc.LastJob
}

// IsReconciling reports whether a full comparison with a number up to last is open for the index.
func (s *State) IsReconciling(index string, last int) bool {
	return s.openJob(index, func(j model.Job) bool { return number(j) <= last && j.Kind == model.JobReconcile }) != nil
}

// IsCatchingUp reports whether a catch-up with a number up to last is open for the index.
func (s *State) IsCatchingUp(index string, last int) bool {
	return s.openJob(index, func(j model.Job) bool { return number(j) <= last && j.Kind == model.JobCatchUp }) != nil
}

// IsTakingAlias reports whether an open job will give the index its alias.
func (s *State) IsTakingAlias(index string) bool {
	return s.openJob(index, func(j model.Job) bool { return s.traits(j.Kind).MovesAlias }) != nil
}

// Serving returns the live generations of an alias, or with "" of all, and those
// about to take an alias. A wait must still hold after their swap.
func (s *State) Serving(alias string) (indexes []string) {
	for _, g := range s.doc.Generations {
		_, filling := s.OpenFill(g.Index())
		next := s.IsTakingAlias(g.Index()) && (g.Filled || !filling)
		if (g.Role == model.Live || next) && (alias == "" || g.Alias == alias) {
			indexes = append(indexes, g.Index())
		}
	}
	return indexes
}

func (s *State) job(id string) *model.Job {
	return first(s.doc.Jobs, func(j model.Job) bool { return j.ID == id })
}

func (s *State) openJobs(index string) iter.Seq[*model.Job] {
	return func(yield func(*model.Job) bool) {
		for i := range s.doc.Jobs {
			if job := &s.doc.Jobs[i]; job.Generation == index && IsOpen(*job) && !yield(job) {
				return
			}
		}
	}
}

func (s *State) openJob(index string, match func(model.Job) bool) *model.Job {
	for job := range s.openJobs(index) {
		if match(*job) {
			return job
		}
	}
	return nil
}

// changeJob does nothing if the job has ended meanwhile.
func (s *State) changeJob(id string, change func(*model.Job)) (open bool) {
	job := s.job(id)
	open = job != nil && IsOpen(*job)
	if open {
		change(job)
	}
	return open
}

func (s *State) addJob(g model.Generation, job model.Job) string {
	s.doc.LastJob++
	s.jobChanges++
	job.ID = strconv.Itoa(s.doc.LastJob)
	job.Alias, job.Generation = g.Alias, g.Index()
	job.State, job.Created = model.JobRunning, s.now()
	s.doc.Jobs = append(s.doc.Jobs, job)
	s.forgetOldJobs(job.Created)
	return job.ID
}

// forgetOldJobs keeps the state small. A requested job stays for a minute in
// any case, because a command may be waiting to read its outcome. A reconcile
// stays while the next one rests, and a failed rebuild while it is reported.
func (s *State) forgetOldJobs(now time.Time) {
	kept := 0
	for i := len(s.doc.Jobs) - 1; i >= 0; i-- {
		job := s.doc.Jobs[i]
		if IsOpen(job) || job.Request != "" && now.Sub(job.Ended) < time.Minute || restAfter(job, now) > 0 || s.StandsFailed(job) {
			continue
		}
		kept++
		if kept > endedJobsKept {
			s.doc.Jobs = slices.Delete(s.doc.Jobs, i, i+1)
		}
	}
}

func (s *State) end(job *model.Job, as model.JobState, outcome string) {
	s.jobChanges++
	if s.Stopped(*job) {
		s.clearStop(s.generation(job.Generation))
	}
	job.State, job.Waiting, job.Ended = as, "", s.now()
	if !job.Unapplied {
		forgetWork(job)
	}
	if outcome != "" {
		job.Outcome = outcome
	}
	if s.writes(*job) {
		s.changeGeneration(job.Generation, func(g *model.Generation) { g.EndedJobs++ })
	}
}

// BeginJob closes a job to further triggers, and returns it with those that joined it.
func (s *State) BeginJob(id string, total int64) (begun model.Job, open bool) {
	open = s.changeJob(id, func(job *model.Job) {
		job.Started, job.Total, job.Began = true, total, earliest(job.Began, s.now())
		begun = *job
	})
	return begun, open
}

// NoteProgress records progress that has been acknowledged. An audit may take
// hours, or never end, so what it finds is shown at once.
func (s *State) NoteProgress(id string, progress model.JobProgress) {
	s.changeJob(id, func(job *model.Job) {
		if job.Scheduled() && progress.Report.Differences() > job.Report.Differences() {
			s.changeGeneration(job.Generation, func(g *model.Generation) { s.noteDrift(g, *job, progress.Report) })
		}
		job.JobProgress = progress
	})
}

// NoteTotal records a later estimate of a job's rows.
func (s *State) NoteTotal(id string, total int64) {
	s.changeJob(id, func(job *model.Job) { job.Total = total })
}

// NoteWaiting records why a job does not advance, or with "" that it does.
func (s *State) NoteWaiting(id, why string) {
	s.changeJob(id, func(job *model.Job) { job.Waiting = why })
}

// NoteOutcome records something that the job's owner should know.
func (s *State) NoteOutcome(id, outcome string) {
	s.changeJob(id, func(job *model.Job) { job.Outcome = outcome })
}

// BeginSwap makes a job uncancellable. It reports false if the job was cancelled first.
func (s *State) BeginSwap(id string) bool {
	return s.changeJob(id, func(job *model.Job) { job.Swapping = true })
}

// FinishJob ends a job that has done its work. It reports false if it had ended already.
func (s *State) FinishJob(id string) bool {
	return s.changeJob(id, func(job *model.Job) {
		job.Unapplied = s.canReopen(*job)
		s.end(job, model.JobDone, "")
		if s.traits(job.Kind).Removes {
			s.resumePrevious(*job)
		}
	})
}

// FailJob ends a job that cannot go on. It reports false if it had ended already.
func (s *State) FailJob(id, cause string) bool {
	return s.changeJob(id, func(job *model.Job) {
		s.end(job, model.JobFailed, cause)
		if g := s.generation(job.Generation); g != nil && g.Role == model.Building {
			g.Superseded = s.now()
		}
	})
}

// Intake says how far a term has got with one generation.
type Intake int

// The stages of intake.
const (
	// NotFollowed: the term does not have the generation.
	NotFollowed Intake = iota
	// AwaitingFill: it has, but drops its changes until the fill begins.
	AwaitingFill
	// Following: its changes are written.
	Following
)

// AdmitJobs returns the jobs to start beside those that are running: for each
// generation, the oldest of each kind, and an audit beside them. It records why the others wait.
func (s *State) AdmitJobs(running []string, intake func(index string) Intake) (admitted []model.Job) {
	type slot struct {
		index string
		kind  model.JobKind
		audit bool
	}
	taken := map[slot]string{}
	for _, id := range running {
		if job := s.job(id); job != nil && job.State == model.JobRunning {
			taken[slot{job.Generation, job.Kind, job.Scheduled()}] = id
		}
	}
	for i := range s.doc.Jobs {
		job := &s.doc.Jobs[i]
		if job.State != model.JobRunning || slices.Contains(running, job.ID) {
			continue
		}
		place := slot{job.Generation, job.Kind, job.Scheduled()}
		fill, filling := s.OpenFill(job.Generation)
		filling = filling && fill.ID != job.ID && fill.Cursor.Phase != watermark.Finished
		switch g := s.generation(job.Generation); {
		case g != nil && g.Identity == "":
			job.Waiting = "for its index to be created"
		case g != nil && OnlyBlocked(*g):
			job.Waiting = "for its index to take writes"
		case intake(job.Generation) == NotFollowed:
			job.Waiting = "its generation is not being followed"
		case g != nil && needsServers(*job, g.Gaps):
			job.Waiting = forServers(g.Gaps)
		case g != nil && g.MassDelete != nil && s.traits(job.Kind).Removes:
			job.Waiting = "behind job " + g.MassDelete.Job
		case taken[place] != "":
			job.Waiting = "behind job " + taken[place]
		// What a job wrote before the fill follows changes could outlive its row.
		case filling && (s.traits(job.Kind).FullPass || intake(job.Generation) == AwaitingFill):
			job.Waiting = "behind job " + fill.ID
		default:
			job.Waiting, taken[place] = "", job.ID
			admitted = append(admitted, *job)
		}
	}
	return admitted
}
