package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

// runJobs keeps one goroutine going for each job that may run.
func (t *term) runJobs(ctx context.Context) error {
	workers := newCrew(ctx)
	defer workers.wg.Wait()
	defer workers.stop(nil)
	active := map[string]context.CancelFunc{}
	stopped := make(chan string)
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		for _, job := range t.admitJobs(active) {
			jobCtx, cancel := context.WithCancel(workers.ctx)
			active[job.ID] = cancel
			workers.wg.Go(func() {
				if err := t.runJob(jobCtx, job); err != nil && jobCtx.Err() == nil {
					workers.stop(err)
				}
				select {
				case stopped <- job.ID:
				case <-workers.ctx.Done():
				}
			})
		}
		select {
		case id := <-stopped:
			active[id]()
			delete(active, id)
		case <-t.jobsChanged:
		case <-tick.C:
		case <-workers.ctx.Done():
			return context.Cause(workers.ctx)
		}
	}
}

// admitJobs stops the active jobs that should not run and returns those to
// start: for each generation, the oldest of each kind.
func (t *term) admitJobs(active map[string]context.CancelFunc) (admitted []Job) {
	type seat struct {
		index string
		kind  JobKind
	}
	t.keeper.with(func(s *State) {
		taken := map[seat]string{}
		for id, cancel := range active {
			job := s.job(id)
			if job == nil || job.State == JobPaused || job.State == JobCancelled {
				cancel()
			} else if !job.ended() {
				taken[seat{job.Generation, job.Kind}] = id
			}
		}
		for i := range s.Jobs {
			job := &s.Jobs[i]
			if target := t.target(job.Generation); target != nil && job.fills() && job.ended() {
				target.following.Store(true)
			}
			if job.State != JobRunning || active[job.ID] != nil {
				continue
			}
			place := seat{job.Generation, job.Kind}
			filling := s.openJob(job.Generation, func(j *Job) bool { return j.fills() && j.Cursor.Phase != watermark.Finished })
			switch g := s.generation(job.Generation); {
			case g != nil && g.Identity == "":
				job.Waiting = "for its index to be created"
			case t.target(job.Generation) == nil:
				job.Waiting = "its generation is not being followed"
			case taken[place] != "":
				job.Waiting = "behind job " + taken[place]
			// What a job wrote before the fill follows changes could outlive its row.
			case filling != nil && (job.Kind == JobReconcile || !job.fills() && !t.target(job.Generation).following.Load()):
				job.Waiting = "behind job " + filling.ID
			default:
				job.Waiting, taken[place] = "", job.ID
				admitted = append(admitted, *job)
			}
		}
	})
	return admitted
}

// runJob returns an error only if the term must end.
func (t *term) runJob(ctx context.Context, job Job) error {
	w := newWorker(t, job)
	if !job.Started {
		t.Log.Info("job started", "job", job.ID, "kind", job.Kind, "index", job.Generation, "cause", job.Cause)
	}
	err := w.work(ctx)
	// Pages in flight still move the cursor, so a resumed job repeats nothing.
	if w.drain(t.draining) != nil || ctx.Err() != nil {
		return nil
	}
	if endsTerm(err) {
		return err
	}
	if err != nil && job.owed() {
		return fmt.Errorf("job %s: %w", job.ID, err) // it stays owed
	}
	t.keeper.with(func(s *State) {
		switch stored := s.job(job.ID); {
		case stored == nil || stored.ended():
		case err != nil:
			t.Log.Error("job failed", "job", job.ID, "kind", job.Kind, "index", job.Generation, "error", err)
			stored.end(JobFailed, err.Error())
			if g := s.generation(job.Generation); g != nil && g.Role == Building {
				g.Superseded = time.Now()
			}
		default:
			t.Log.Info("job done", "job", job.ID, "kind", job.Kind, "index", job.Generation, "rows", stored.Rows)
			stored.end(JobDone, "")
		}
	})
	if err := t.keeper.save(ctx); err != nil {
		return err
	}
	return t.checkTargets()
}

func (w *worker) work(ctx context.Context) error {
	switch w.job.Kind {
	case JobSnapshot:
		return w.fill(ctx)
	case JobRebuild:
		return w.rebuild(ctx)
	case JobRollback:
		return w.rollback(ctx)
	case JobReconcile:
		return w.reconcile(ctx)
	case JobRepair, JobVerify:
		return w.audit(ctx)
	case JobFanOut:
		return w.followLookup(ctx)
	case JobCascade:
		return w.cascade(ctx)
	case JobExpire:
		return w.expire(ctx)
	case JobReplay:
		return w.replay(ctx)
	case JobRetry:
		return w.retryFailures(ctx)
	default:
		return &FatalError{fmt.Errorf("this release does not know jobs of kind %q; run the release that stored it", w.job.Kind)}
	}
}
