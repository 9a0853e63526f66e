package leader

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/lease"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

const (
	reportLimit  = 2 * time.Second
	kafkaChecked = 2 * time.Second
)

// reportMySQL stores why no term can begin, so that every process can say it. A fault that
// ends the process is its own report, and a passing command does not speak for the pipeline.
func (l *Leader) reportMySQL(ctx context.Context, c Campaign, v lease.Vacancy, fault error) {
	if c.Quiet || ctx.Err() != nil || model.NeedsOperator(fault) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, reportLimit)
	defer cancel()
	outage := model.Outage{Error: fault.Error(), Since: time.Now(), Seen: time.Now()}
	if refusal, ok := errors.AsType[*model.RefusalError](fault); ok {
		outage.Answered, outage.Login = true, refusal.Login
	}
	last, stamp, err := l.config.Store.Outage().Load(ctx)
	if last.Outlasts(v.State.Document().Lease) {
		outage.Since = last.Since
	}
	if err == nil && stamp == (model.Stamp{}) {
		err = l.config.Store.Prepare(ctx)
	}
	if err == nil {
		err = l.config.Store.Outage().Save(ctx, outage, stamp)
	}
	if err != nil && !errors.Is(err, model.ErrConflict) { // in a conflict, another process has reported it
		l.config.Log.Warn("cannot store that MySQL is away", "error", err)
	}
}

// reportingKafka returns check, with each outcome recorded in the state.
func reportingKafka(holder *lease.Holder, check func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		err := check(ctx)
		if ctx.Err() == nil && !model.EndsTerm(err) {
			holder.With(func(s *state.State) { s.NoteKafka(err) })
		}
		return err
	}
}

// watchKafka reports on Kafka until stop is called, while opening the topic waits for it.
func (t *term) watchKafka(ctx context.Context) (stop func()) {
	ping := reportingKafka(t.lease, t.config.Transport.Ping)
	return async.Every(ctx, kafkaChecked, func(ctx context.Context) {
		_ = ping(ctx) // it is recorded, and opening logs the same fault
	})
}
