package state

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

func TestWhatPermitsAMassDelete(t *testing.T) {
	trigger := func(s *State, evidence model.Evidence) {
		s.RequestReconcile(items, "a test")
		s.NoteEvidence(items, evidence)
	}
	stop := func(s *State) {
		trigger(s, model.NoEvidence)
		s.BeginJob("1", 0)
		s.StopBeforeMassDelete("1", model.MassDelete{Documents: 500, Total: 600})
	}
	control := func(s *State, action model.Action) {
		if err := s.Control(action, "1"); err != nil {
			t.Fatal(err)
		}
	}
	for name, c := range map[string]struct {
		do      func(*State)
		want    Permission
		stopped bool
	}{
		"no reason":                      {do: func(s *State) { trigger(s, model.NoEvidence) }},
		"a statement":                    {do: func(s *State) { trigger(s, model.Logged) }, want: Permission{Logged: true}},
		"a statement joins a gap":        {do: func(s *State) { trigger(s, model.Unlogged); trigger(s, model.Logged) }},
		"a gap joins a statement":        {do: func(s *State) { trigger(s, model.Logged); trigger(s, model.Unlogged) }},
		"a gap behind a statement":       {do: func(s *State) { trigger(s, model.Logged); s.BeginJob("1", 0); trigger(s, model.Unlogged) }},
		"a statement that has been done": {do: func(s *State) { trigger(s, model.Logged); s.FinishJob("1"); trigger(s, model.NoEvidence) }},
		"a statement, then a new schema": {do: func(s *State) { trigger(s, model.Logged); s.Follow(items, "new") }, want: Permission{Logged: true}},
		"a gap, then a new schema":       {do: func(s *State) { trigger(s, model.Unlogged); s.Follow(items, "new"); trigger(s, model.Logged) }},
		"a statement after a stop":       {do: func(s *State) { stop(s); trigger(s, model.Logged) }, stopped: true},
		"a restore after a stop":         {do: func(s *State) { stop(s); trigger(s, model.Unlogged) }},
		"a new schema after a stop":      {do: func(s *State) { stop(s); s.Follow(items, "new"); trigger(s, model.Logged) }},
		"a cancel after a stop":          {do: func(s *State) { stop(s); control(s, model.AskCancel); trigger(s, model.Logged) }},
		"a resume":                       {do: func(s *State) { stop(s); control(s, model.AskResume) }},
		"a forced resume":                {do: func(s *State) { stop(s); control(s, model.AskForce) }, want: Permission{Approved: 500}},
	} {
		s := settled()
		c.do(s)
		g, _ := s.Generation(items)
		if got, stopped := s.PermissionToRemove(items), g.MassDelete != nil; got != c.want || stopped != c.stopped {
			t.Errorf("%s: got %+v and stopped %t, want %+v and %t", name, got, stopped, c.want, c.stopped)
		}
	}
}

func TestAFanOutToEveryRootGivesWayWhileRowsAreInDoubt(t *testing.T) {
	everyRoot := model.Lookup{Step: "(setting)", EveryRoot: true, Values: []string{""}}
	for evidence, want := range map[model.Evidence]model.JobKind{model.Logged: model.JobFanOut, model.Unlogged: model.JobReconcile} {
		s := settled()
		s.RequestReconcile(items, "a test")
		s.NoteEvidence(items, evidence)
		s.BeginJob("1", 0)
		s.RequestFanOut(items, everyRoot)
		if job, _ := s.Job("2"); job.Kind != want {
			t.Errorf("beside a reconcile with evidence %d it became a %q, want a %q", evidence, job.Kind, want)
		}
	}
}

func TestOneIndexIsAuditedAtATime(t *testing.T) {
	s := settled()
	for _, want := range []string{items, others, items} {
		before := s.LastJob()
		s.RequestAudit(model.JobRepair, time.Nanosecond)
		s.RequestAudit(model.JobRepair, time.Nanosecond)
		audit := s.doc.Jobs[len(s.doc.Jobs)-1]
		if s.LastJob() != before+1 || audit.Generation != want {
			t.Fatalf("added %d jobs, the last for %s; want one for %s", s.LastJob()-before, audit.Generation, want)
		}
		s.FinishJob(audit.ID)
	}
}
