package leader

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/delegate"
	"github.com/tidemark/tidemark/pipeline/internal/lease"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/watermark"
)

// How long work in flight may take to land at the end of a term.
const (
	drainOnStop   = 10 * time.Second
	drainOnReplan = 2 * time.Second
)

// term is one epoch of leadership. Its server, schema and set of generations
// never change: when one of them does, the term ends and the next resumes from
// the checkpoint. So every fault has the same recovery as a restart.
type term struct {
	config     Config
	lease      *lease.Holder
	source     model.Source
	chooser    *delegate.Chooser
	localSink  bool
	adopting   bool
	shortLived bool
	tookOver   time.Time
}

// group is tasks that all end when the first fails, or when stop is called.
type group struct {
	*errgroup.Group
	ctx  context.Context
	stop context.CancelCauseFunc
}

func newGroup(ctx context.Context) (g group) {
	ctx, g.stop = context.WithCancelCause(ctx)
	g.Group, g.ctx = errgroup.WithContext(ctx)
	return g
}

func (g group) start(task func(context.Context) error) { g.Go(func() error { return task(g.ctx) }) }

// wait returns why the group ended.
func (g group) wait() error {
	<-g.ctx.Done()
	_ = g.Wait() // the first error is the context's cause
	return context.Cause(g.ctx)
}

// run returns why the term ended. Intake takes on new work, and stops first.
// Delivery goes on for a moment, so that work in flight can land.
func (t *term) run(ctx context.Context) error {
	delivery := newGroup(context.WithoutCancel(ctx))
	intake := newGroup(delivery.ctx)
	defer context.AfterFunc(ctx, func() { intake.stop(ctx.Err()) })()

	delivery.start(t.lease.Renew)
	p, err := t.assemble(intake.ctx)
	if err != nil {
		intake.stop(err)
	} else {
		p.start(intake, delivery)
		t.config.Log.Info("leading", "epoch", t.lease.Epoch(), "id", t.config.ID)
		<-intake.ctx.Done()
		t.drain(ctx.Err() != nil, p, intake, delivery)
	}
	cause := intake.wait()
	delivery.stop(cause)
	if causes := errors.Join(cause, delivery.wait()); errors.Is(causes, model.ErrEventsLost) {
		var seen watermark.Epoch
		if behind, ok := errors.AsType[*model.EpochBehindError](causes); ok {
			seen = behind.Seen
		}
		t.lease.With(func(s *state.State) { s.NoteLoss(model.ErrEventsLost.Error(), seen) })
	}
	if p != nil {
		p.noteWork()
	}
	if p == nil || !p.lanes.Interrupted() {
		t.lease.With((*state.State).NoteSettled)
	}
	t.noteStoppedReading(ctx)
	if err := t.source.Close(); err != nil {
		t.config.Log.Warn("closing the connections to MySQL", "error", err)
	}
	return cause
}

// lastLookPatience keeps a silent server from holding up the next term.
const lastLookPatience = 500 * time.Millisecond

func (t *term) noteStoppedReading(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLookPatience)
	defer cancel()
	t.source.ReadGTIDs(ctx)
	epoch, servers := t.lease.Epoch(), t.source.LastReads()
	t.lease.With(func(s *state.State) { s.NoteStoppedReading(epoch, servers) })
}

func (t *term) drain(stopping bool, p *parts, intake, delivery group) {
	patience := drainOnReplan
	if stopping {
		patience = drainOnStop
	}
	defer time.AfterFunc(patience, func() { delivery.stop(errors.New("it took too long")) }).Stop()
	_ = intake.wait() // run reports it
	err := p.dispatcher.Confirm(delivery.ctx)
	if err == nil && stopping && t.localSink {
		err = p.lanes.Outlet().AwaitSinks(delivery.ctx)
	}
	if err != nil && stopping {
		t.config.Log.Warn("stopping with work in flight; the next run repeats it", "cause", context.Cause(delivery.ctx))
	}
}
