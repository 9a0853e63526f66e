package job

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// The audit is the verify or the repair that the leader runs on each index by itself. In poll
// mode that repair is how hard deletes arrive, so there it waits for no other work.

// auditKind returns the kind of job that the configuration asks for, or "".
func auditKind(tuning model.Tuning) model.JobKind {
	switch {
	case tuning.VerifyEvery == 0:
		return ""
	case tuning.VerifyRepairs:
		return model.JobRepair
	}
	return model.JobVerify
}

func scheduleAudits(env *Env) {
	env.Lease.With(func(s *state.State) {
		if env.Tuning.Polled {
			s.RequestDueRepairs(env.Tuning.VerifyEvery)
		} else {
			s.RequestAudit(auditKind(env.Tuning), env.Tuning.VerifyEvery)
		}
	})
}

// endUnwantedAudits cancels those that began under another configuration.
func endUnwantedAudits(env *Env) {
	env.Lease.With(func(s *state.State) {
		s.EndAudits(func(j model.Job) bool { return j.Kind != auditKind(env.Tuning) }, "the configuration no longer asks for it")
	})
}

func (w *worker) isAudit() bool { return w.job.Scheduled() && !w.env.Tuning.Polled }

// giveWay returns once no job but audits has work in hand.
func (w *worker) giveWay(ctx context.Context) error {
	return yield(ctx, w.env.Log, 200*time.Millisecond, func(context.Context) (string, error) {
		if other, busy := w.env.Lease.Snapshot().WorkBeforeAudit(); busy {
			return "behind job " + other.ID, nil
		}
		return "", nil
	}, w.showWaiting)
}

// listedFailures returns the ids that are known to be wrong, and so are no drift.
func (w *worker) listedFailures(ctx context.Context) (map[string]bool, error) {
	return retry.Value(ctx, w.env.Log, "read the failures", func() (map[string]bool, error) {
		listed := map[string]bool{}
		return listed, w.env.Store.Failures(ctx, w.target.Index, func(page []model.Failure) error {
			for _, failure := range page {
				listed[failure.ID] = true
			}
			return nil
		})
	})
}
