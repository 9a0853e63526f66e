package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

const (
	// The inbox is read often only while requests are coming, to spare an idle cluster.
	inboxBusyInterval = 30 * time.Millisecond
	inboxIdleInterval = 200 * time.Millisecond
	// A reply that nobody has collected by then has lost its asker.
	replyLifetime = 5 * time.Minute
)

// serveInbox answers requests. Waits run beside it and end with their askers.
func (t *term) serveInbox(ctx context.Context) error {
	waits := newCrew(ctx)
	defer waits.wg.Wait()
	defer waits.stop(nil)
	waiting := map[string]*runningWait{}
	for interval := inboxBusyInterval; ; interval = min(interval*9/8, inboxIdleInterval) {
		// A restored inbox can bring back a request that was answered.
		maps.DeleteFunc(waiting, func(_ string, w *runningWait) bool { return w.ctx.Err() != nil })
		inbox, err := retryValue(waits.ctx, t.Log, "read requests", func() (Inbox, error) {
			inbox, _, err := t.Store.LoadInbox(waits.ctx)
			return inbox, err
		})
		if err != nil {
			return errors.Join(context.Cause(waits.ctx), err)
		}
		for id, w := range waiting {
			if inbox.find(id) == nil {
				w.cancel()
			}
		}
		for _, request := range inbox.Requests {
			if request.Reply == nil && request.Action == AskWait && waiting[request.ID] == nil {
				waiting[request.ID], interval = t.startWait(waits, request), inboxBusyInterval
			} else if err := t.serve(ctx, request); err != nil {
				return err
			}
		}
		select {
		case <-time.After(interval):
		case <-t.node.asked:
		case <-waits.ctx.Done():
			return context.Cause(waits.ctx)
		}
	}
}

// runningWait is a wait being served. Its context ends when it does.
type runningWait struct {
	ctx    context.Context
	cancel context.CancelFunc
}

func (t *term) startWait(waits *crew, request Request) *runningWait {
	ctx, cancel := context.WithCancel(waits.ctx)
	waits.wg.Go(func() {
		defer cancel()
		err := t.wait(ctx, request)
		if !endsTerm(err) && ctx.Err() == nil {
			err = t.reply(ctx, request.ID, replyOf("", err))
		}
		if err != nil && ctx.Err() == nil {
			waits.stop(err)
		}
	})
	return &runningWait{ctx, cancel}
}

// endsTerm is whether err is the leader's trouble, not a request's or a job's.
func endsTerm(err error) bool {
	return errors.Is(err, ErrReplan) || errors.Is(err, ErrEventsLost) || errors.Is(err, errDeposed) || errors.Is(err, watermark.ErrEpochSpent)
}

func (t *term) reply(ctx context.Context, id string, reply *Reply) error {
	return changeInbox(ctx, t.Options, func(inbox *Inbox) bool {
		request := inbox.find(id)
		if request != nil {
			request.Reply = reply
		}
		return request != nil
	})
}

func (t *term) discard(ctx context.Context, id string) error {
	return changeInbox(ctx, t.Options, func(inbox *Inbox) bool { return inbox.remove(id) })
}

// serve stores a request's effect before it answers.
func (t *term) serve(ctx context.Context, request Request) error {
	var jobID string
	var refusal error
	switch {
	case request.Reply != nil && time.Since(request.Reply.Time) > replyLifetime:
		return t.discard(ctx, request.ID)
	case request.Reply != nil || request.Action == AskWait:
		return nil
	case request.Action == askReconcile:
		return t.serveLoss(ctx, request)
	case request.Action == askWatch:
		return t.serveWatch(ctx, request)
	case request.Action == AskJob:
		jobID, refusal = t.startJob(ctx, request)
	default:
		t.changeJobs(func(s *State) { refusal = s.control(request.Action, request.JobID) })
	}
	if endsTerm(refusal) {
		return refusal
	}
	if err := t.keeper.save(ctx); err != nil {
		return err
	}
	if err := t.reply(ctx, request.ID, replyOf(jobID, refusal)); err != nil {
		return err
	}
	return t.checkTargets()
}

func (t *term) serveLoss(ctx context.Context, request Request) error {
	t.lossReported.Store(true)
	t.keeper.with(func(s *State) {
		s.Floor = max(s.Floor, request.Above)
		s.doubtAll(request.Cause)
	})
	if err := t.keeper.save(ctx); err != nil {
		return err
	}
	if err := t.discard(ctx, request.ID); err != nil {
		return err
	}
	return replan("a sink reports that %s", request.Cause)
}

// checkTargets returns ErrReplan if the generations to follow have changed.
func (t *term) checkTargets() error {
	var wanted, followed []string
	for _, g := range t.keeper.snapshot().Generations {
		if g.halted() == "" {
			wanted = append(wanted, g.Index())
		}
	}
	for _, target := range t.targets {
		followed = append(followed, target.index)
	}
	if !slices.Equal(wanted, followed) {
		return replan("now following %v", wanted)
	}
	return nil
}

func (t *term) startJob(ctx context.Context, request Request) (id string, err error) {
	state := t.keeper.snapshot()
	if made := state.findJob(func(j *Job) bool { return j.Request == request.ID }); made != nil {
		return made.ID, nil
	}
	if err := t.checkListed(request.Alias); err != nil {
		return "", err
	}
	if request.Kind == JobReplay && request.Span == nil {
		return "", Misconfigured("", "a replay needs a range of time")
	}
	if request.Kind == JobRebuild {
		if err := t.checkRebuild(ctx, &state, request); err != nil {
			return "", err
		}
	}
	job := Job{Kind: request.Kind, Request: request.ID, Cause: "asked for", Span: request.Span, Force: request.Force, Adopt: request.Adopt}
	t.changeJobs(func(s *State) {
		var g Generation
		if g, err = s.generationFor(request, &job); err == nil {
			id = s.addJob(g, job)
		}
	})
	return id, err
}

func (t *term) checkListed(alias string) error {
	if _, listed := t.Indexes[alias]; !listed {
		return Misconfigured("", "the running leader (%s) has no index %q in its configuration; restart it with this one", t.node.id, alias)
	}
	return nil
}

func (t *term) checkRebuild(ctx context.Context, state *State, request Request) error {
	if request.Definition == nil {
		return Misconfigured("", "a rebuild needs a definition")
	}
	return Retry(ctx, t.Log, "check the new definition", func() error {
		if err := t.source.CheckSchema(ctx); err != nil {
			return err
		}
		if _, err := t.source.Plan(ctx, request.Alias, *request.Definition); err != nil {
			return err
		}
		indexes, err := t.Cluster.Describe(ctx, request.Alias)
		if holder := foreignHolder(state, request.Alias, indexes); holder != "" && !request.Adopt {
			return notOurs(request.Alias, holder)
		}
		return err
	})
}

// generationFor returns the generation that a requested job works on.
func (s *State) generationFor(request Request, job *Job) (Generation, error) {
	alias := request.Alias
	if request.Kind == JobRebuild || request.Kind == JobRollback {
		if other := s.findJob(func(j *Job) bool {
			return j.Alias == alias && !j.ended() && (j.Kind == JobRebuild || j.Kind == JobRollback)
		}); other != nil {
			return Generation{}, Misconfigured("", "a %s of %s is already %s as job %s; see it through with `tidemark jobs resume %[4]s --wait`, "+
				"which does the work if nobody leads, or stop it with `tidemark jobs cancel %[4]s`", other.Kind, alias, other.State, other.ID)
		}
	}
	switch request.Kind {
	case JobRebuild:
		return s.generationToBuild(request, job), nil
	case JobRollback:
		previous := s.withRole(alias, Previous)
		if previous == nil {
			return Generation{}, Misconfigured("", "%s has no previous generation that is still current; put the old definition back and run `tidemark rebuild %s`", alias, alias)
		}
		return *previous, previous.incomplete()
	case JobReplay, JobRepair, JobRetry, JobReconcile:
		live := s.withRole(alias, Live)
		if live == nil {
			return Generation{}, Misconfigured("", "%s has no live generation; run `tidemark rebuild %s --adopt`", alias, alias)
		}
		if request.Kind == JobRetry {
			s.unpause(alias)
		}
		if live.halted() != "" {
			return Generation{}, live.incomplete()
		}
		return *live, nil
	default:
		return Generation{}, fmt.Errorf("the running leader does not know jobs of kind %q; upgrade it", request.Kind)
	}
}

// generationToBuild lets a forced rebuild use what a refused one has filled.
func (s *State) generationToBuild(request Request, job *Job) Generation {
	if left := s.withRole(request.Alias, Building); left != nil {
		if request.Force && left.Filled && left.incomplete() == nil && left.Definition.equal(*request.Definition) {
			job.Started, job.Cursor.Phase, left.Superseded = true, watermark.Finished, time.Time{}
			job.Outcome = "an earlier rebuild had filled it"
			return *left
		}
		s.retire(left.Index(), "a new rebuild took its place")
	}
	return s.addGeneration(request.Alias, Building, *request.Definition)
}

func (s *State) unpause(alias string) {
	for i := range s.Generations {
		if g := &s.Generations[i]; g.Alias == alias && g.Paused != "" {
			g.Paused, g.Shape = "", ""
		}
	}
}

func (s *State) control(action Action, id string) error {
	job := s.job(id)
	switch {
	case job == nil:
		return Misconfigured("", "there is no job %q; see `tidemark jobs list`", id)
	case job.State == JobCancelled && action == AskCancel:
	case job.ended():
		return Misconfigured("", "job %s has already ended: it is %s", id, job.State)
	case action == AskPause:
		job.State, job.Waiting = JobPaused, ""
	case action == AskResume:
		job.State = JobRunning
	case action == AskCancel && job.Swapping:
		return Misconfigured("", "it is too late to cancel job %s, which is moving the alias; let it end, then run `tidemark rollback %s`", id, job.Alias)
	case action == AskCancel:
		job.end(JobCancelled, "")
		s.abandon(*job)
	default:
		return fmt.Errorf("the running leader does not know the action %q; upgrade it", action)
	}
	return nil
}

// abandon cleans up after a job that will not finish.
func (s *State) abandon(job Job) {
	switch g := s.generation(job.Generation); {
	case g == nil:
	case job.Kind == JobRebuild && g.Role == Building:
		s.retire(g.Index(), "its rebuild was cancelled")
	case s.lacksUntil(&job):
		g.Abandoned = time.Now()
	}
}
