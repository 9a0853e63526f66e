package job

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/compare"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// repair is a verify that rewrites what it finds.
type repair struct{}

func (repair) traits() state.Traits { return state.Traits{Removes: true} }

func (repair) accept(_ context.Context, env *Env, request model.Request) (string, error) {
	return env.start((*state.State).StartOnLive, request)
}

func (repair) interval(tuning model.Tuning) time.Duration {
	if auditKind(tuning) != model.JobRepair {
		return 0
	}
	return min(tuning.VerifyEvery, time.Second)
}

func (repair) schedule(_ context.Context, env *Env) error {
	scheduleAudits(env)
	return nil
}

func (repair) run(ctx context.Context, w *worker) error {
	// In place of a cancelled job it must bring every change, as a reconcile does.
	g, _ := w.env.Lease.Snapshot().Generation(w.target.Index)
	if err := (verify{}).findDrift(ctx, w, compare.Comparison{Found: w.submit, FindUnseen: !g.Abandoned.IsZero()}); err != nil {
		return err
	}
	repaired := w.job
	repaired.JobProgress = w.progress
	w.env.Lease.With(func(s *state.State) { s.NoteRepaired(repaired) })
	return w.awaitSearchable(ctx)
}
