// Package pipeline is one process's part in keeping indexes equal to MySQL: changes
// become stale document ids, lanes read those documents and stamp them, and sinks
// write them. It reaches MySQL, Kafka and the index only through interfaces.
package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/apply"
	"github.com/tidemark/tidemark/pipeline/internal/generation"
	"github.com/tidemark/tidemark/pipeline/internal/identity"
	"github.com/tidemark/tidemark/pipeline/internal/inbox"
	"github.com/tidemark/tidemark/pipeline/internal/leader"
	"github.com/tidemark/tidemark/pipeline/internal/vector"
)

// Options is a pipeline's configuration, with defaults filled in, and its servers.
type Options struct {
	Name    string
	Indexes map[string]model.Definition
	// Started is when Indexes were read, if not just now. What was applied after it outranks them.
	Started time.Time
	model.Tuning

	Database model.Database
	Cluster  model.Cluster
	Store    model.Store
	// Transport is nil when events stay in the process.
	Transport model.Transport
	// Embedders may be nil if no generation has embeddings.
	Embedders model.Embedders
	Log       *slog.Logger
}

// Node is one process's part in a pipeline.
type Node struct {
	options Options
	id      string
	inbox   *inbox.Inbox
	sinks   apply.Config
	notices *generation.Notices
	guard   *identity.Guard
	leader  *leader.Leader
	started time.Time
	// listed is the configured indexes, with what was applied since started as last seen in the state.
	listed atomic.Pointer[map[string]model.Definition]
	// selected is the latest result of the selects of for_each, or nil.
	selected atomic.Pointer[Selected]
	// standing counts the calls of Run that stand for leader.
	standing atomic.Int32
	// liveFailures is by the name of an index or a pattern.
	liveFailures async.SharedResult[string, []generationFailures]
	failedCounts failedCounts
}

// Duties says which work a node takes on.
type Duties struct {
	// Capture stands for leader; Sink shares the writing of Kafka's events.
	Capture, Sink bool
	// ForgetPosition starts the feed at the server's present, and reconciles.
	ForgetPosition bool
	// Adopting lets the node lead while another tool has some of the indexes' names.
	Adopting bool
}

// NewNode returns a node that does nothing until it is asked to.
func NewNode(o Options) *Node {
	host, err := os.Hostname()
	if err != nil {
		host = "unnamed-host"
	}
	n := &Node{
		options: o, id: fmt.Sprintf("%s/%d/%s", host, os.Getpid(), rand.Text()[:6]),
		inbox: inbox.New(o.Store, o.Log), notices: &generation.Notices{Log: o.Log}, started: cmp.Or(o.Started, time.Now()),
	}
	n.listed.Store(&o.Indexes)
	n.sinks = apply.Config{Cluster: o.Cluster, Store: o.Store, Inbox: n.inbox, Counters: &apply.Counters{}, Recent: &apply.RecentWrites{}, Log: o.Log}
	n.guard = &identity.Guard{ID: n.id, Aliases: n.Aliases(), Database: o.Database, Cluster: o.Cluster, Store: o.Store, Log: o.Log}
	n.leader = leader.New(leader.Config{
		ID: n.id, Indexes: o.Indexes, Started: n.started, Tuning: o.Tuning, Database: o.Database, Cluster: o.Cluster, Store: o.Store,
		Transport: o.Transport, Inbox: n.inbox, Sinks: n.sinks, Notices: n.notices, Guard: n.guard, Log: o.Log,
		Embedder: vector.NewEmbedder(o.Embedders, o.Log),
	})
	return n
}

// ID is the node's name in the lease.
func (n *Node) ID() string { return n.id }

// Run works until ctx ends, then drains, saves and returns nil. It waits out
// every fault that can pass, and returns those that need an operator.
func (n *Node) Run(ctx context.Context, duties Duties) error {
	admit := n.guard.AdmitReader
	if duties.Capture {
		admit = n.guard.AdmitCandidate
		n.standing.Add(1)
		defer n.standing.Add(-1)
	}
	err := admit(ctx)
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	return n.run(ctx, duties, false)
}

// Assist runs work, which must Ask something, and leads the pipeline meanwhile
// if nobody else does, in this program or another.
func (n *Node) Assist(ctx context.Context, duties Duties, work func(context.Context) error) error {
	if err := n.Admit(ctx); err != nil {
		return err
	}
	workCtx, stopWork := context.WithCancel(ctx)
	defer stopWork()
	nodeCtx, stopNode := context.WithCancel(context.WithoutCancel(ctx))
	defer stopNode()
	posted, stopped := n.inbox.NextPost(), make(chan error, 1)
	go func() {
		defer stopWork()
		// The request comes first: it may be what allows a leader to start.
		if async.Await(nodeCtx, posted) != nil {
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
	sinks.Go(func() { n.reportWork(sinkCtx) })
	if !assisting {
		startSinks()
	}
	if duties.Capture {
		leaderErr = n.leader.Run(leaderCtx, leader.Campaign{LocalSink: duties.Sink, ForgetPosition: duties.ForgetPosition, Adopting: duties.Adopting, Quiet: assisting, Elected: startSinks})
	} else {
		<-leaderCtx.Done()
	}
	stopSinks()
	sinks.Wait()
	return errors.Join(leaderErr, sinkErr)
}

func (n *Node) consume(ctx context.Context) error {
	transport := n.options.Transport
	err := transport.Consume(ctx, func() model.Sink { return n.sinks.ForPartition(transport.Topic()) })
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// Announce logs a finding, unless the node has logged it before.
func (n *Node) Announce(ctx context.Context, level slog.Level, f Finding) {
	n.notices.Announce(ctx, level, f)
}

// Activity is what one process has done for an alias since it started.
type Activity struct {
	Written, Deleted, Duplicates, Failed int64
	// PageSize is the number of documents in the latest page of a job.
	PageSize int64
}

// Activity returns the node's own counts, by alias.
func (n *Node) Activity() map[string]Activity {
	all := map[string]Activity{}
	for _, alias := range n.Aliases() {
		c := n.sinks.Counters.OfAlias(alias)
		all[alias] = Activity{c.Written.Load(), c.Deleted.Load(), c.Duplicates.Load(), c.Failed.Load(), c.PageSize.Load()}
	}
	return all
}
