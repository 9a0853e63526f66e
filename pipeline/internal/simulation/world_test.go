package simulation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/watermark"
)

const (
	alias = "items"
	// secondAlias is another index of the same table.
	secondAlias = "offers"
	lease       = 3 * time.Second
)

type server int

const (
	mysql server = iota
	search
	stateIndex
	kafka
	serverCount
)

var errNetwork = errors.New("connection reset")

// world is the servers and the processes of one run. Its lock guards all of
// them, and is never held while time passes.
type world struct {
	t     *testing.T
	began time.Time
	tasks sync.WaitGroup

	mu      sync.Mutex
	noise   *rand.Rand
	changed chan struct{}
	trace   []string
	verbose bool

	definitions map[string]model.Definition
	tuning      model.Tuning
	useKafka    bool
	flakiness   float64
	downUntil   [serverCount]time.Time
	// stalledUntil is when each kind of query, of each followed generation, is answered again.
	stalledUntil map[stall]time.Time
	// holds run before the next call of their name, to force an order.
	holds map[string]func()
	// cutNextWrite, if set, gets the next bulk request in place of the index.
	cutNextWrite func(cutWrite)

	table   table
	cluster cluster
	store   store
	topic   topic

	processes []*process
	// damage counts the times that data was destroyed behind the pipeline's back.
	damage int
	// promised is the last commit that a wait has called searchable in each alias.
	promised map[string]int
}

func newWorld(t *testing.T, seed uint64) *world {
	return &world{
		t: t, began: time.Now(), noise: rand.New(rand.NewPCG(seed, 1)), changed: make(chan struct{}),
		holds: map[string]func(){}, stalledUntil: map[stall]time.Time{}, promised: map[string]int{},
		definitions: map[string]model.Definition{alias: definition()},
		tuning: model.Tuning{
			Lease: lease, Lanes: 2, PageSize: 5, MaxJobBacklog: 10, MaxFailures: 1000,
			Windows:      watermark.Windows{Overlap: time.Second, Margin: 2 * time.Second},
			KeepPrevious: time.Hour, StallAfter: 30 * time.Second, ExpireEvery: time.Minute,
		},
		table:   table{history: map[string][]row{}, byTime: true, servers: []string{""}, shardShapes: map[string]int{}, away: map[string]bool{}},
		cluster: cluster{indexes: map[string]*index{}, aliased: map[string]string{}},
		store:   store{failures: map[documentKey]model.Failure{}, everListed: map[documentKey]bool{}},
		topic:   topic{partitions: make([]partition, 2)},
	}
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) chance(p float64) bool { return w.noise.Float64() < p }

// delay is mostly short and now and then long enough to be overtaken.
func (w *world) delay() time.Duration {
	limit := 4 * time.Millisecond
	if w.chance(w.flakiness) {
		limit = 400 * time.Millisecond
	}
	return 1 + time.Duration(w.noise.Int64N(int64(limit)))
}

func (w *world) note(format string, args ...any) {
	w.trace = append(w.trace, fmt.Sprintf("%9.4f ", time.Since(w.began).Seconds())+fmt.Sprintf(format, args...))
}

func (w *world) violate(format string, args ...any) {
	w.note("VIOLATION: "+format, args...)
	if !w.t.Failed() {
		w.t.Errorf(format, args...)
	}
}

// Write adds a process's log line to the trace.
func (w *world) Write(line []byte) (int, error) {
	_, text, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	w.locked(func() { w.note("  %s", text) })
	return len(line), nil
}

func (w *world) broadcast() {
	close(w.changed)
	w.changed = make(chan struct{})
}

// until waits for a condition whose every change is broadcast.
func (w *world) until(ctx context.Context, condition func() bool) error {
	for {
		w.mu.Lock()
		met, changed := condition(), w.changed
		w.mu.Unlock()
		if met {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *world) after(d time.Duration, do func()) {
	w.tasks.Go(func() {
		time.Sleep(d)
		w.locked(do)
	})
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// process is one running binary. All its I/O goes through call.
type process struct {
	*world
	name string
	node *pipeline.Node
	stop context.CancelFunc

	dead, stopping, exited bool
	frozenUntil            time.Time
	// cutOff is set once none of its bulk requests arrive.
	cutOff bool
}

// connect returns a process that runs nothing yet. The caller holds the lock.
func (w *world) connect(name string, otherAliases ...string) *process {
	p := &process{world: w, name: name}
	options := p.options()
	for _, name := range otherAliases {
		options.Indexes[name] = definition()
	}
	p.node = pipeline.NewNode(options)
	return p
}

func (p *process) options() pipeline.Options {
	options := pipeline.Options{
		Name: "simulated", Indexes: maps.Clone(p.definitions), Tuning: p.tuning,
		Database: database{p}, Cluster: clusterClient{p}, Store: storeClient{p}, Log: slog.New(slog.DiscardHandler),
	}
	if p.useKafka {
		options.Transport = transport{p}
	}
	if p.verbose {
		options.Log = slog.New(slog.NewTextHandler(p.world, nil)).With("in", p.name)
	}
	return options
}

func definition() model.Definition {
	return model.Definition{Selection: model.Selection{Table: alias}}
}

// start runs a new process. The caller holds the lock.
func (w *world) start() *process {
	p := w.connect(fmt.Sprint("node", len(w.processes)))
	w.processes = append(w.processes, p)
	w.note("%s starts", p.name)
	var ctx context.Context
	ctx, p.stop = context.WithCancel(context.Background())
	w.tasks.Go(func() {
		err := p.node.Run(ctx, pipeline.Duties{Capture: true, Sink: true})
		w.locked(func() {
			p.exited = true
			if !p.stopping {
				w.violate("%s stopped by itself: %v", p.name, err)
			}
			w.broadcast()
		})
	})
	return p
}

func (p *process) terminate() {
	p.stopping = true
	p.stop()
}

// kill cuts all I/O at once. Requests that are already on their way still land.
func (p *process) kill() {
	p.dead = true
	p.terminate()
	p.after(time.Second, p.rebalance)
}

func (p *process) freeze(d time.Duration) {
	p.frozenUntil = time.Now().Add(d)
	p.after(time.Second, p.rebalance)
	p.after(d, p.rebalance)
}

func (p *process) running() bool { return !p.dead && !time.Now().Before(p.frozenUntil) }

// awake holds a frozen process, and a dead one for good.
func (p *process) awake(ctx context.Context) error {
	p.mu.Lock()
	dead, frozen := p.dead, time.Until(p.frozenUntil)
	p.mu.Unlock()
	if dead {
		<-ctx.Done()
	} else if frozen > 0 {
		time.Sleep(frozen)
		return p.awake(ctx)
	}
	return ctx.Err()
}

// call is one request. It takes time each way, may be lost either way, and
// takes effect even if the caller has given up meanwhile.
func (p *process) call(ctx context.Context, to server, name string, serve func() error) error {
	if err := p.awake(ctx); err != nil {
		return err
	}
	p.mu.Lock()
	there, back, hold := p.delay(), p.delay(), p.holds[name]
	delete(p.holds, name)
	p.mu.Unlock()
	if hold != nil {
		hold()
	}
	time.Sleep(there)
	err := errNetwork
	p.locked(func() {
		if time.Now().Before(p.downUntil[to]) || p.chance(p.flakiness/2) {
			return
		}
		if err = serve(); p.chance(p.flakiness / 2) {
			err = errNetwork
		}
	})
	time.Sleep(back)
	if gone := p.awake(ctx); gone != nil {
		return gone
	}
	return err
}

// shutDown ends every process, and prints the trace of a run that failed.
func (w *world) shutDown() {
	w.locked(func() {
		for _, p := range w.processes {
			p.terminate()
		}
	})
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for _, p := range w.processes {
		if w.until(ctx, func() bool { return p.exited }) != nil {
			w.t.Fatalf("%s does not stop\n%s", p.name, strings.Join(w.trace, "\n"))
		}
	}
	w.tasks.Wait()
	if w.t.Failed() {
		w.t.Log("\n" + strings.Join(w.trace, "\n"))
	}
}
