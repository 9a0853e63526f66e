package delegate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/flow"
	"github.com/tidemark/tidemark/pipeline/internal/target"
	"github.com/tidemark/tidemark/watermark"
)

// Term is what the leader's links share during one term.
type Term struct {
	Epoch watermark.Epoch
	// Generations are all that there are, followed or not.
	Generations []model.Generation
	Targets     target.Set
	Publisher   model.Publisher
	Recorder    flow.Recorder
	// Processes counts those that capture, the leader too.
	Processes int
	// Served returns the indexes that have users.
	Served func() []string
}

// Link is the leader's end of one delegated server. It stands for that server's feed and lanes.
type Link struct {
	chooser          *Chooser
	term             Term
	server, delegate string

	changed, expected, ready chan struct{}
	// ended is closed once the delegate has stopped, and cause then says why.
	ended chan struct{}
	cause error

	mu         sync.Mutex
	assignment model.Assignment
	// awaited has what to call when each of the assignment's steps is done.
	awaited             map[int]func()
	lastStep            int
	position            model.Position
	published, progress int64
}

// Link returns a link that says nothing until it is kept.
func (c *Chooser) Link(term Term, server, identity, delegate string, from model.Position) *Link {
	l := &Link{
		chooser: c, term: term, server: server, delegate: delegate, position: from, awaited: map[int]func(){},
		changed: make(chan struct{}, 1), expected: make(chan struct{}, 1), ready: make(chan struct{}, 1), ended: make(chan struct{}),
		assignment: model.Assignment{Epoch: term.Epoch, Identity: identity, From: from, Partitions: term.Publisher.State().Ends, Processes: term.Processes},
	}
	for _, t := range term.Targets {
		g := t.Generation
		l.assignment.Generations = append(l.assignment.Generations, model.AssignedGeneration{
			Alias: g.Alias, Number: g.Number, Definition: g.Definition, Shards: t.Plan.Roster().ReadableOn(server).Digest(),
			Departed: t.Plan.Departed(),
		})
	}
	for _, g := range term.Generations {
		if g.Role == model.Live && len(g.Definition.Embeddings) > 0 {
			l.assignment.Lenders = append(l.assignment.Lenders, model.Generation{Alias: g.Alias, Number: g.Number, Role: g.Role, Definition: g.Definition})
		}
	}
	return l
}

// Keep talks to the delegate until ctx ends. If the delegate stops first, Run says so.
func (l *Link) Keep(ctx context.Context) error {
	tasks, talking := errgroup.WithContext(ctx)
	tasks.Go(func() error { return l.chooser.speak(talking, l.changed, func() error { return l.save(talking) }) })
	tasks.Go(func() error {
		return l.chooser.listen(talking, l.expected, func() (model.Stamp, bool, error) { return l.read(talking) })
	})
	err := tasks.Wait()
	if errors.Is(err, errSilent) {
		l.chooser.exclude(l.delegate)
		err = model.Replan("%s no longer captures it: %v", l.delegate, err)
	}
	l.cause = err
	close(l.ended)
	return nil
}

func (l *Link) save(ctx context.Context) error {
	store := l.chooser.Store
	stored, stamp, err := store.Assignment(l.server).Load(ctx)
	if err != nil {
		return err
	} else if stored.Epoch > l.term.Epoch {
		return model.ErrDeposed
	}
	l.mu.Lock()
	l.assignment.Revision++
	assignment := l.assignment
	assignment.Steps, assignment.Generations = slices.Clone(assignment.Steps), slices.Clone(assignment.Generations)
	l.mu.Unlock()
	// This is read after the steps, so a step never arrives before the start of following that preceded it.
	for i, t := range l.term.Targets {
		assignment.Generations[i].Following = t.Following.Load()
	}
	assignment.Served = l.term.Served()
	if err := store.Assignment(l.server).Save(ctx, assignment, stamp); err != nil {
		return err
	}
	if len(assignment.Steps) > 0 {
		async.Notify(l.expected)
	}
	return nil
}

// read takes an outcome in the order that keeps the checkpoint true: the offsets, the jobs, the position, and then the steps.
func (l *Link) read(ctx context.Context) (stamp model.Stamp, news bool, err error) {
	outcome, stamp, err := l.chooser.Store.Outcome(l.server).Load(ctx)
	if err != nil || outcome.Epoch != l.term.Epoch {
		return model.Stamp{}, false, err
	}
	if err := l.term.Publisher.Observe(ctx, outcome.Ends); err != nil {
		return stamp, false, err
	}
	done, current := l.accept(outcome)
	for _, finish := range done {
		finish()
	}
	switch {
	case !current: // a replica of the state index may be a save behind
	case outcome.Lost:
		err = fmt.Errorf("%w: %s", model.ErrEventsLost, outcome.Ended)
	case outcome.Ended != "":
		if outcome.Faulty {
			l.chooser.exclude(l.delegate)
		}
		err = model.Replan("%s no longer captures it: %s", l.delegate, outcome.Ended)
	}
	return stamp, len(done) > 0, err
}

func (l *Link) accept(outcome model.Outcome) (done []func(), current bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	known := l.assignment.Recorded - outcome.Recorded
	if known < 0 || known > len(outcome.Deferred) || outcome.Progress < l.progress {
		return nil, false
	}
	for _, deferred := range outcome.Deferred[known:] {
		l.term.Recorder.Defer(deferred)
		l.assignment.Recorded++
	}
	if outcome.Position != nil {
		l.position = *outcome.Position
	}
	if outcome.Progress > l.progress {
		async.Notify(l.ready)
	}
	l.published, l.progress = outcome.Published, outcome.Progress
	for _, number := range outcome.Done {
		if finish := l.withdraw(number); finish != nil {
			done = append(done, finish)
		}
	}
	return done, true
}

// withdraw is called with the lock held.
func (l *Link) withdraw(number int) (finish func()) {
	finish = l.awaited[number]
	delete(l.awaited, number)
	l.assignment.Steps = slices.DeleteFunc(l.assignment.Steps, func(s model.Step) bool { return s.Number == number })
	return finish
}

func (l *Link) send(step model.Step, done func()) (number int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastStep++
	step.Number, l.awaited[l.lastStep] = l.lastStep, done
	l.assignment.Steps = append(l.assignment.Steps, step)
	async.Notify(l.changed)
	return step.Number
}

func (l *Link) call(ctx context.Context, step model.Step) error {
	done := make(chan struct{})
	number := l.send(step, func() { close(done) })
	err := async.Await(ctx, done)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.withdraw(number)
	return err
}

// Run implements model.Feed.
func (l *Link) Run(ctx context.Context) error {
	if err := async.Await(ctx, l.ended); err != nil {
		return err
	}
	return l.cause
}

// Ready implements model.Feed.
func (l *Link) Ready() <-chan struct{} { return l.ready }

// Take implements model.Feed. The delegate has dealt with the changes.
func (l *Link) Take() model.Changes {
	l.mu.Lock()
	defer l.mu.Unlock()
	return model.Changes{Position: l.position}
}

// CatchUp implements model.Feed.
func (l *Link) CatchUp(ctx context.Context, hurried bool) error {
	return l.call(ctx, model.Step{Kind: model.StepConfirm, Hurried: hurried})
}

// Settle implements model.Feed.
func (l *Link) Settle(ctx context.Context) error {
	return l.call(ctx, model.Step{Kind: model.StepSettle})
}

// Flush implements flow.RemoteLanes.
func (l *Link) Flush(ctx context.Context, indexes []string) error {
	return l.call(ctx, model.Step{Kind: model.StepFlush, Indexes: indexes})
}

// AddPage implements flow.RemoteLanes.
func (l *Link) AddPage(t *target.Target, page model.Page, filling bool, done func()) {
	step := model.Step{Kind: model.StepPage, Index: t.Index, IDs: page.IDs, Filling: filling, Origin: page.Origin}
	if t.Plan.SharesIDs() {
		step.Shards = page.Shards
	}
	l.send(step, done)
}

// Published implements flow.RemoteLanes.
func (l *Link) Published() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.published
}
