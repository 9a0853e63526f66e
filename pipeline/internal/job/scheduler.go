package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// Scheduler keeps one goroutine going for each job that may run.
type Scheduler struct {
	env *Env
	// afterJob may end the term, since a job can change which generations are followed.
	afterJob func() error
	// sharedRate limits all jobs together, or is nil.
	sharedRate *rate.Limiter
	// wake asks for another look at the waiting jobs.
	wake chan struct{}
}

// NewScheduler returns a scheduler that calls afterJob when a job has ended and that is saved.
func NewScheduler(env *Env, afterJob func() error) *Scheduler {
	return &Scheduler{env: env, afterJob: afterJob, sharedRate: NewRateLimit(env.Tuning.MaxRowsPerSecond, env.Tuning.PageSize), wake: make(chan struct{}, 1)}
}

// Run runs jobs until ctx ends or one of them ends the term. Pages in flight may
// go on until draining ends, so that a resumed job repeats nothing.
func (sc *Scheduler) Run(ctx, draining context.Context) error {
	endUnwantedAudits(sc.env)
	workers, ctx := errgroup.WithContext(ctx)
	workers.Go(func() error { return runPacer(ctx, sc.env) })
	running := map[string]context.CancelFunc{}
	stopped := make(chan string)
	for {
		changed := sc.env.Lease.NextJobChange()
		for _, job := range sc.admit(running) {
			jobCtx, cancel := context.WithCancel(ctx)
			running[job.ID] = cancel
			workers.Go(func() error {
				defer cancel()
				if err := sc.run(jobCtx, draining, job); err != nil && jobCtx.Err() == nil {
					return err
				}
				select {
				case stopped <- job.ID:
				case <-ctx.Done():
				}
				return nil
			})
		}
		select {
		case id := <-stopped:
			delete(running, id)
		case <-changed:
		case <-sc.wake:
		case <-ctx.Done():
			_ = workers.Wait() // its error is the context's cause
			return context.Cause(ctx)
		}
	}
}

// admit stops the running jobs that were paused or cancelled, and returns those to start.
func (sc *Scheduler) admit(running map[string]context.CancelFunc) (admitted []model.Job) {
	sc.env.Lease.With(func(s *state.State) {
		for id, cancel := range running {
			if job, exists := s.Job(id); !exists || job.State == model.JobPaused || job.State == model.JobCancelled {
				cancel()
			}
		}
		for _, t := range sc.env.Targets {
			if _, filling := s.OpenFill(t.Index); !filling { // it may have been cancelled before it began
				t.Following.Store(true)
			}
		}
		admitted = s.AdmitJobs(slices.Collect(maps.Keys(running)), sc.intake)
	})
	return admitted
}

func (sc *Scheduler) intake(index string) state.Intake {
	switch t := sc.env.Targets.Find(index); {
	case t == nil:
		return state.NotFollowed
	case t.Following.Load():
		return state.Following
	}
	return state.AwaitingFill
}

// run returns an error only if the term must end.
func (sc *Scheduler) run(ctx, draining context.Context, job model.Job) error {
	k, known := kinds[job.Kind]
	log := sc.env.Log.With("job", job.ID, "kind", job.Kind, "index", job.Generation)
	if !job.Started {
		log.Info("job started", "cause", job.Cause)
	}
	w := newWorker(sc.env, job, sc.sharedRate, func() { async.Notify(sc.wake) })
	err := w.awaitServers(ctx)
	if err == nil && known {
		err = k.run(ctx, w)
	} else if err == nil {
		err = fmt.Errorf("this release does not know jobs of kind %q; run the release that stored it", job.Kind)
	}
	if w.drain(draining) != nil || ctx.Err() != nil {
		return nil
	}
	if model.EndsTerm(err) {
		return err
	}
	if stop, asks := errors.AsType[massDeleteError](err); asks {
		return sc.stop(ctx, job, stop.MassDelete, log)
	}
	if err != nil && Traits(job.Kind).BlocksWait {
		w.noteObstacle(err.Error(), "fix that")
		return fmt.Errorf("job %s: %w", job.ID, err) // it stays open for the next term
	}
	sc.env.Lease.With(func(s *state.State) {
		if err != nil && s.FailJob(job.ID, err.Error()) {
			log.Error("job failed", "error", err)
		} else if err == nil && s.FinishJob(job.ID) {
			log.Info("job done", "rows", w.progress.Rows)
			w.countForTable()
		}
	})
	if err := sc.env.Lease.Save(ctx); err != nil {
		return err
	}
	return sc.afterJob()
}

// stop leaves a mass delete to a person.
func (sc *Scheduler) stop(ctx context.Context, job model.Job, found model.MassDelete, log *slog.Logger) error {
	sc.env.Lease.With(func(s *state.State) { s.StopBeforeMassDelete(job.ID, found) })
	log.Error("the job stopped before a mass delete; see `tidemark status`", "documents", found.Documents, "of", found.Total)
	return sc.env.Lease.Save(ctx)
}
