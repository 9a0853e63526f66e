package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/job"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// Ask hands a request to the leader, whoever that is or becomes, and returns
// the id of the job that it made, if any.
func (n *Node) Ask(ctx context.Context, request model.Request) (jobID string, err error) {
	admit := n.guard.AdmitCommand
	if request.Action == model.AskWait {
		admit, request.Aliases = n.guard.AdmitReader, n.Aliases()
	}
	if err := admit(ctx); err != nil {
		return "", err
	}
	if request.Reconcile {
		s, err := n.state(ctx)
		if err != nil {
			return "", err
		}
		request.LastJob = s.LastJob()
	}
	jobID, err = n.inbox.Ask(ctx, request)
	if request.Action == model.AskWait && model.IsError[*model.ConfigError](err) { // one of the indexes may have been dropped since
		if s, unread := n.state(ctx); unread == nil && !slices.Equal(request.Aliases, slices.Sorted(maps.Keys(n.noteListed(s)))) {
			return n.Ask(ctx, request)
		}
	}
	return jobID, err
}

// Watch reports a job's progress until it ends. It fails if the job cannot go on before a person decides on a mass delete.
func (n *Node) Watch(ctx context.Context, id string, progress func(model.Job)) (model.Job, error) {
	for {
		s, err := n.state(ctx)
		if err != nil {
			return model.Job{}, err
		}
		watched, exists := s.Job(id)
		if !exists {
			return model.Job{}, fmt.Errorf("job %s is no longer in the stored state; see `tidemark jobs list`", id)
		}
		progress(watched)
		if !state.IsOpen(watched) {
			return watched, nil
		}
		if err := s.HeldByMassDelete(watched); err != nil {
			return watched, err
		}
		if err := async.Sleep(ctx, 100*time.Millisecond); err != nil {
			return watched, err
		}
	}
}

// Control pauses, resumes or cancels a job. With no leader it edits the state.
func (n *Node) Control(ctx context.Context, action model.Action, jobID string) error {
	if err := n.Admit(ctx); err != nil {
		return err
	}
	for {
		doc, stamp, err := n.options.Store.State().Load(ctx)
		if err != nil {
			return err
		}
		if state.Alive(doc.Lease) {
			attempt, cancel := context.WithTimeout(ctx, doc.Lease.Duration)
			_, err = n.Ask(attempt, model.Request{Action: action, JobID: jobID})
			cancel()
			if ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
				continue
			}
			return err
		}
		s := state.New(doc, job.Traits)
		if err := s.Control(action, jobID); err != nil {
			return err
		}
		s.BreakLease()
		if err := n.options.Store.State().Save(ctx, s.Document(), stamp); !errors.Is(err, model.ErrConflict) {
			return err
		}
	}
}

// Failures visits the failed documents of every generation.
func (n *Node) Failures(ctx context.Context, visit func(alias string, failure model.Failure) error) error {
	doc, _, err := n.options.Store.State().Load(ctx)
	if err != nil {
		return err
	}
	for _, g := range doc.Generations {
		err := n.options.Store.Failures(ctx, g.Index(), func(page []model.Failure) error {
			for _, failure := range page {
				if err := visit(g.Alias, failure); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Definition returns the configured definition of alias, or a ConfigError.
func (n *Node) Definition(alias string) (model.Definition, error) {
	listed := *n.listed.Load()
	definition, ok := listed[alias]
	if !ok {
		return definition, noSuchIndex(alias, listed)
	}
	return definition, nil
}

// Aliases returns the configured indexes in order.
func (n *Node) Aliases() []string { return slices.Sorted(maps.Keys(*n.listed.Load())) }

// noteListed takes in what `apply` and `drop` have decided since the node started.
func (n *Node) noteListed(s *state.State) map[string]model.Definition {
	listed := s.Listed(n.options.Indexes, n.started)
	n.listed.Store(&listed)
	return listed
}

func (n *Node) state(ctx context.Context) (*state.State, error) {
	return retry.Value(ctx, n.options.Log, "read the pipeline's state", func() (*state.State, error) {
		doc, _, err := n.options.Store.State().Load(ctx)
		return state.New(doc, job.Traits), err
	})
}
