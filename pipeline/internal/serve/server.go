// Package serve answers the requests in the inbox, as the leader.
package serve

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/flow"
	"github.com/tidemark/tidemark/pipeline/internal/inbox"
	"github.com/tidemark/tidemark/pipeline/internal/lease"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

const (
	// The inbox is read often only while requests are coming, to spare an idle cluster.
	busyInterval = 30 * time.Millisecond
	idleInterval = 200 * time.Millisecond
	// A reply that nobody has collected by then has lost its asker.
	replyLifetime = 5 * time.Minute
	// answerPatience is how long an answer may hold up the end of a term.
	answerPatience = time.Second
)

// Server answers requests during one term.
type Server struct {
	// Aliases are the configured indexes, in order.
	Aliases []string
	Inbox   *inbox.Inbox
	Lease   *lease.Holder
	Barrier *flow.Barrier
	Pending *flow.Pending
	// AwaitReplica returns once MySQL has what its own source has sent it.
	AwaitReplica func(context.Context) error
	// StartJob adds the job that a request asks for, and returns its id.
	StartJob func(context.Context, model.Request) (string, error)
	// Apply and Drop do what requests of those names ask for.
	Apply func(context.Context, model.Request) (jobID string, err error)
	Drop  func(context.Context, model.Request) error
	// ApplyAll is Apply for a request with many definitions.
	ApplyAll func(context.Context, map[string]model.Definition) error
	// AfterRequest may end the term, since a request can change which generations are followed.
	AfterRequest func() error
	Log          *slog.Logger

	waits async.Shared[scope]
}

// Run answers until ctx ends or a request ends the term. Waits run beside it and end with their askers.
func (sv *Server) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return sv.poll(ctx, group) })
	return group.Wait()
}

// openWait is a wait being served. Its context ends when it does.
type openWait struct {
	ctx    context.Context
	cancel context.CancelFunc
}

func (sv *Server) poll(ctx context.Context, group *errgroup.Group) error {
	open := map[string]openWait{}
	for interval := busyInterval; ; interval = min(interval*9/8, idleInterval) {
		// A restored inbox can bring back a request that was answered.
		maps.DeleteFunc(open, func(_ string, w openWait) bool { return w.ctx.Err() != nil })
		posted := sv.Inbox.NextPost()
		requests, err := sv.Inbox.Requests(ctx)
		if err != nil {
			return err
		}
		for id, w := range open {
			if !slices.ContainsFunc(requests, func(r model.Request) bool { return r.ID == id }) {
				w.cancel()
			}
		}
		for _, request := range requests {
			if _, isOpen := open[request.ID]; request.Reply == nil && request.Action == model.AskWait && !isOpen {
				open[request.ID], interval = sv.startWait(ctx, group, request), busyInterval
			} else if err := sv.serve(ctx, request); err != nil {
				return err
			}
		}
		if err := sv.storeLateWrites(ctx, requests); err != nil {
			return err
		}
		if err := async.SleepUnless(ctx, interval, posted); err != nil {
			return err
		}
	}
}

func (sv *Server) startWait(ctx context.Context, group *errgroup.Group, request model.Request) openWait {
	ctx, cancel := context.WithCancel(ctx)
	group.Go(func() error {
		defer cancel()
		err := sv.wait(ctx, request)
		if !model.EndsTerm(err) && ctx.Err() == nil {
			err = sv.Inbox.Reply(ctx, request.ID, "", err)
		}
		if errors.Is(ctx.Err(), context.Canceled) {
			return nil
		}
		return err
	})
	return openWait{ctx, cancel}
}

// serve stores a request's effect before it answers.
func (sv *Server) serve(ctx context.Context, request model.Request) error {
	var jobID string
	var refusal error
	switch {
	case request.Reply != nil && time.Since(request.Reply.Time) > replyLifetime:
		return sv.Inbox.Remove(ctx, request.ID)
	case request.Reply != nil || request.Action == model.AskWait || request.Action == model.AskLateWrites:
		return nil
	case request.Action == model.AskReconcile:
		sv.Barrier.NoteLoss()
		if err := sv.store(ctx, func(s *state.State) { s.NoteLoss(request.Cause, request.Above) }, request.ID); err != nil {
			return err
		}
		return model.Replan("a sink reports that %s", request.Cause)
	case request.Action == model.AskSkip:
		return sv.store(ctx, func(s *state.State) { s.NoteRefusal(request.Refusal) }, request.ID)
	case request.Action == model.AskCount:
		sv.Lease.With(func(s *state.State) { s.AddWork(request.Work) })
		return sv.Inbox.Remove(ctx, request.ID)
	case request.Action == model.AskJob:
		refusal = sv.checkListed(request.Alias)
		if refusal == nil {
			jobID, refusal = sv.StartJob(ctx, request)
		}
	case request.Action == model.AskApply && len(request.Definitions) > 0:
		refusal = sv.ApplyAll(ctx, request.Definitions)
	case request.Action == model.AskApply:
		jobID, refusal = sv.Apply(ctx, request)
	case request.Action == model.AskDrop:
		refusal = sv.Drop(ctx, request)
	default:
		sv.Lease.With(func(s *state.State) { refusal = s.Control(request.Action, request.JobID) })
	}
	if model.EndsTerm(refusal) {
		return refusal
	} else if ctx.Err() != nil && refusal != nil {
		return ctx.Err() // the next term serves it again
	}
	// A periodic check may see the effect and end the term. Served again, an apply would end the next one too.
	ctx, cancel := async.Linger(ctx, answerPatience)
	defer cancel()
	if err := sv.Lease.Save(ctx); err != nil {
		return err
	}
	if err := sv.Inbox.Reply(ctx, request.ID, jobID, refusal); err != nil {
		return err
	}
	return sv.AfterRequest()
}

// storeLateWrites takes all such reports with one save, since a sink can make many a second.
func (sv *Server) storeLateWrites(ctx context.Context, requests []model.Request) error {
	var ids []string
	var reported []model.LateWrites
	for _, request := range requests {
		if request.Action == model.AskLateWrites {
			ids, reported = append(ids, request.ID), append(reported, request.LateWrites...)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return sv.store(ctx, func(s *state.State) {
		for _, writes := range reported {
			s.AddLateWrites(writes)
		}
	}, ids...)
}

// store moves sinks' reports from the inbox to the state.
func (sv *Server) store(ctx context.Context, transition func(*state.State), reportIDs ...string) error {
	sv.Lease.With(transition)
	if err := sv.Lease.Save(ctx); err != nil {
		return err
	}
	return sv.Inbox.Remove(ctx, reportIDs...)
}

func (sv *Server) checkListed(aliases ...string) error {
	for _, alias := range aliases {
		if !slices.Contains(sv.Aliases, alias) {
			return model.Misconfigured("", "the running leader (%s) has no index %q in its configuration; restart it with this one, or run `tidemark apply`", sv.Lease.Owner(), alias)
		}
	}
	return nil
}
