package state

import (
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

func requested(r model.Request) model.Job {
	return model.Job{Kind: r.Kind, Request: r.ID, Cause: "asked for", Span: r.Span, Force: r.Force, Adopt: r.Adopt, DeletesIndex: r.DeletesIndex}
}

// StartOnLive adds the requested job for the alias's live generation, and returns its id.
func (s *State) StartOnLive(r model.Request) (string, error) {
	live, ok := s.Live(r.Alias)
	if !ok {
		return "", model.Misconfigured("", "%s has no live generation; run `tidemark rebuild %[1]s --adopt`", r.Alias)
	}
	if Halted(live) != "" {
		return "", Incomplete(live)
	}
	if live.MassDelete != nil && s.traits(r.Kind).Removes {
		if !r.Force {
			return "", Incomplete(live)
		}
		s.resumeStopped(live.Index(), true)
	}
	return s.addJob(live, requested(r)), nil
}

// StartOnPrevious adds the requested job for the generation that last had the alias.
func (s *State) StartOnPrevious(r model.Request) (string, error) {
	if err := s.checkAliasIsSettled(r.Alias); err != nil {
		return "", err
	}
	previous := s.withRole(r.Alias, model.Previous)
	if previous == nil {
		return "", model.Misconfigured("", "%s has no previous generation that is still current; put the old definition back and run `tidemark rebuild %[1]s`", r.Alias)
	}
	if err := Incomplete(*previous); err != nil {
		return "", err
	}
	return s.addJob(*previous, requested(r)), nil
}

// StartOnNew adds a generation with the request's definition, and the job that
// builds it. A forced request uses what a refused one has filled.
func (s *State) StartOnNew(r model.Request) (string, error) {
	s.cancelAutomaticRebuild(r.Alias)
	if err := s.checkAliasIsSettled(r.Alias); err != nil {
		return "", err
	}
	job := requested(r)
	if left := s.withRole(r.Alias, model.Building); left != nil {
		if r.Force && left.Filled && Incomplete(*left) == nil && SameDefinition(left.Definition, *r.Definition) {
			job.Started, job.Cursor.Phase, left.Superseded = true, watermark.Finished, time.Time{}
			job.Outcome, left.Defined = "an earlier rebuild had filled it", s.now()
			return s.addJob(*left, job), nil
		}
		s.retire(left.Index(), "a new rebuild took its place")
	}
	next := s.addGeneration(r.Alias, model.Building, *r.Definition)
	s.changeGeneration(next.Index(), func(g *model.Generation) { g.Defined = s.now() })
	return s.addJob(next, job), nil
}

func (s *State) checkAliasIsSettled(alias string) error {
	other, open := s.OpenSwap(alias)
	if !open {
		return nil
	}
	return model.Misconfigured("", "a %s of %s is already %s as job %s; see it through with `tidemark jobs resume %[4]s --wait`, "+
		"which does the work if nobody leads, or stop it with `tidemark jobs cancel %[4]s`", other.Kind, alias, other.State, other.ID)
}

// Control pauses, resumes or cancels a job.
func (s *State) Control(action model.Action, id string) error {
	job := s.job(id)
	switch {
	case job == nil:
		return model.Misconfigured("", "there is no job %q; see `tidemark jobs list`", id)
	case job.State == model.JobCancelled && action == model.AskCancel:
	case !IsOpen(*job):
		return model.Misconfigured("", "job %s has already ended: it is %s", id, job.State)
	case action == model.AskPause:
		job.State, job.Waiting = model.JobPaused, ""
	case s.Stopped(*job) && (action == model.AskResume || action == model.AskForce):
		s.resumeStopped(job.Generation, action == model.AskForce)
	case action == model.AskForce && job.Approved == 0:
		return model.Misconfigured("", "job %s has not stopped before a mass delete, so there is nothing to force; see `tidemark status`", id)
	case action == model.AskResume, action == model.AskForce:
		job.State = model.JobRunning
	case action == model.AskCancel && job.Swapping:
		return model.Misconfigured("", "it is too late to cancel job %s, which is moving the alias; let it end, then run `tidemark rollback %s`", id, job.Alias)
	case action == model.AskCancel:
		s.cancel(job)
	default:
		return fmt.Errorf("the running leader does not know the action %q; upgrade it", action)
	}
	s.jobChanges++
	return nil
}

func (s *State) cancel(job *model.Job) {
	needed := s.BlocksWait(*job)
	s.end(job, model.JobCancelled, "")
	switch g := s.generation(job.Generation); {
	case g == nil:
	case s.traits(job.Kind).Fills && g.Role == model.Building:
		s.retire(g.Index(), "its rebuild was cancelled")
	case needed:
		g.Abandoned = s.now()
	}
}
