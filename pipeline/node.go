package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

// Node is one process's part in a pipeline.
type Node struct {
	options  *Options
	id       string
	counters counters
	// newestEpoch is the highest that the campaign has seen stored.
	newestEpoch watermark.Epoch
	// wentBack is set from a sight of an older state until there is a newer epoch.
	wentBack bool
	// usurped is when the node last took a lease that its owner had not given up.
	usurped time.Time

	posted    sync.Once
	firstPost chan struct{}
	// asked tells a leader in this process of a request at once.
	asked chan struct{}
	// noticed holds what was logged already, so new terms do not repeat it.
	noticed sync.Map
}

// Duties says which work a node takes on.
type Duties struct {
	// Capture stands for leader; Sink shares the writing of Kafka's events.
	Capture, Sink bool
	// ForgetPosition starts the feed at the server's present, and reconciles.
	ForgetPosition bool
}

// NewNode returns a node that does nothing until it is asked to.
func NewNode(options Options) *Node {
	host, err := os.Hostname()
	if err != nil {
		host = "unnamed-host"
	}
	id := fmt.Sprintf("%s/%d/%s", host, os.Getpid(), rand.Text()[:6])
	return &Node{options: &options, id: id, firstPost: make(chan struct{}), asked: make(chan struct{}, 1)}
}

// ID is the node's name in the lease.
func (n *Node) ID() string { return n.id }

// Run works until ctx ends, then drains, saves and returns nil. It waits out
// every fault that can pass, and returns those that need an operator.
func (n *Node) Run(ctx context.Context, duties Duties) error {
	return n.run(ctx, duties, false)
}

// Assist runs work, which must Ask something, and leads the pipeline meanwhile
// if nobody else does.
func (n *Node) Assist(ctx context.Context, duties Duties, work func(context.Context) error) error {
	workCtx, stopWork := context.WithCancel(ctx)
	defer stopWork()
	nodeCtx, stopNode := context.WithCancel(context.WithoutCancel(ctx))
	defer stopNode()
	stopped := make(chan error, 1)
	go func() {
		defer stopWork()
		// The request comes first: it may be what allows a leader to start.
		if await(nodeCtx, n.firstPost) != nil {
			stopped <- nil
			return
		}
		stopped <- n.run(nodeCtx, duties, true)
	}()
	err := work(workCtx)
	stopNode()
	if nodeErr := <-stopped; nodeErr != nil && (err == nil || errors.Is(err, context.Canceled)) {
		return nodeErr
	}
	return err
}

// run keeps the sinks going until the leader has drained. An assistant joins
// the sinks only once it leads, so that it disturbs no running pipeline.
func (n *Node) run(ctx context.Context, duties Duties, assisting bool) error {
	duties.Sink = duties.Sink && n.options.Transport != nil
	leaderCtx, stopLeader := context.WithCancel(ctx)
	defer stopLeader()
	sinkCtx, stopSinks := context.WithCancel(context.WithoutCancel(ctx))
	defer stopSinks()

	var sinks sync.WaitGroup
	var sinkErr, leaderErr error
	startSinks := sync.OnceFunc(func() {
		if duties.Sink {
			sinks.Go(func() {
				sinkErr = n.consume(sinkCtx)
				stopLeader()
			})
		}
	})
	if !assisting {
		startSinks()
	}
	if duties.Capture {
		leaderErr = n.campaign(leaderCtx, duties, assisting, startSinks)
	} else {
		<-leaderCtx.Done()
	}
	stopSinks()
	sinks.Wait()
	return errors.Join(leaderErr, sinkErr)
}

func (n *Node) consume(ctx context.Context) error {
	err := n.options.Transport.Consume(ctx, func() Sink {
		return newApplier(n.options, &n.counters, storedView(n.options))
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// campaign leads whenever it can, one term after another.
func (n *Node) campaign(ctx context.Context, duties Duties, assisting bool, elected func()) error {
	log, pause := n.options.Log, newBackOff()
	var last *keeper
	for {
		began := time.Now()
		t, err := n.beginTerm(ctx, duties, assisting)
		if errors.Is(err, errSlowLease) {
			continue
		}
		if err == nil {
			last, duties.ForgetPosition = t.keeper, false
			elected()
			err = t.run(ctx)
		}
		if ctx.Err() != nil || needsOperator(err) {
			if !needsOperator(err) {
				err = nil
			}
			if last != nil {
				err = errors.Join(err, last.finish(ctx, true))
			}
			return err
		}
		if t != nil {
			if err := t.keeper.finish(ctx, false); err != nil {
				log.Warn("cannot save before planning again", "error", err)
			}
		}
		switch {
		case errors.Is(err, ErrConflict):
		case errors.Is(err, ErrReplan), errors.Is(err, watermark.ErrEpochSpent):
			log.Info(err.Error())
		default:
			log.Warn("not leading just now; trying again", "error", err)
		}
		if time.Since(began) > time.Second {
			pause.Reset()
		}
		select {
		case <-time.After(pause.NextBackOff()):
		case <-ctx.Done():
		}
	}
}

// While a slow claim of the lease is on its way, another process can lead with
// the same epoch and then lose its state. So the claimant takes a second epoch.
const promptLease = 100 * time.Millisecond

var errSlowLease = errors.New("the lease took long to claim")

// identifiedStore is a Store whose identity changes when it is created again or restored.
type identifiedStore interface {
	StateIdentity(ctx context.Context) (string, error)
}

func (n *Node) beginTerm(ctx context.Context, duties Duties, quiet bool) (_ *term, err error) {
	o := n.options
	state, stamp, err := n.awaitVacancy(ctx, quiet)
	if err != nil {
		return nil, err
	}
	if n.wentBack {
		// Resuming at its checkpoint would not bring back the failures that sinks listed since.
		state.Floor = max(state.Floor, n.newestEpoch)
		state.doubtAll("the state index was restored from a backup")
	}
	if duties.ForgetPosition {
		state.Checkpoint = Position{}
	}
	source, err := o.Database.Connect(ctx, state.Checkpoint)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, source.Close())
		}
	}()
	if err := o.Store.Prepare(ctx); err != nil {
		return nil, err
	}
	if store, ok := o.Store.(identifiedStore); ok {
		identity, err := store.StateIdentity(ctx)
		if err != nil {
			return nil, err
		}
		if state.StoreIdentity != "" && state.StoreIdentity != identity {
			state.doubtAll("the state index was restored from a backup")
		}
		state.StoreIdentity = identity
	}
	asked := time.Now()
	clock, err := source.Now(ctx)
	if err != nil {
		return nil, err
	}
	keeper, err := takeLease(ctx, o, n.id, state, stamp, clock)
	if err != nil {
		return nil, err
	}
	n.newestEpoch, n.wentBack = keeper.epoch, false
	if state.Lease.Owner != "" && state.Lease.Owner != n.id {
		n.usurped = time.Now()
	}
	if state.Lease.Owner != n.id && time.Since(asked) > promptLease {
		return nil, errSlowLease
	}
	return newTerm(n, keeper, source, duties.Sink), nil
}

// Announce logs a finding, unless the node has logged it before.
func (n *Node) Announce(ctx context.Context, level slog.Level, f Finding) {
	if _, seen := n.noticed.LoadOrStore(f.String(), true); !seen {
		n.options.Log.Log(ctx, level, f.String())
	}
}

func (n *Node) noticeOnce(message, alias string) {
	if _, seen := n.noticed.LoadOrStore(alias+message, true); !seen {
		n.options.Log.Warn(message, "index", alias)
	}
}
