package job

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/compare"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// verify counts the differences that the pipeline is not about to correct.
type verify struct{}

func (verify) traits() state.Traits { return state.Traits{ReadOnly: true} }

func (verify) interval(tuning model.Tuning) time.Duration {
	if auditKind(tuning) != model.JobVerify {
		return 0
	}
	return min(tuning.VerifyEvery, time.Second)
}

func (verify) schedule(_ context.Context, env *Env) error {
	scheduleAudits(env)
	return nil
}

func (v verify) run(ctx context.Context, w *worker) error {
	return v.findDrift(ctx, w, compare.Comparison{Found: func(ctx context.Context, _ []string) error { return w.submit(ctx, nil) }})
}

// findDrift tells c.Found the documents that stay wrong across barriers, and stores their number.
func (verify) findDrift(ctx context.Context, w *worker, c compare.Comparison) error {
	index, tuning := w.target.Index, w.env.Tuning
	w.beginScan(ctx, w.target.Plan)
	if w.job.Scheduled() {
		w.ownRate, c.Uncounted = NewRateLimit(tuning.VerifyRowsPerSecond, tuning.PageSize), w.listedFailures
	}
	if err := w.awaitSearchable(ctx); err != nil {
		return err
	}
	c.Barrier = func(ctx context.Context) error { return w.env.Barrier.AwaitSearchable(ctx, index) }
	if err := w.compare(ctx, c); err != nil {
		return err
	}
	r := w.progress.Report
	if r.Differences() > 0 {
		w.env.Log.Warn("the index differed from MySQL", "index", index,
			"missing", r.Missing, "stale", r.Stale, "orphaned", r.Orphaned, "repaired", !Traits(w.job.Kind).ReadOnly && r.Unrepairable == 0)
	}
	w.env.Lease.With(func(s *state.State) { s.NoteCompared(w.job, r) })
	return nil
}
