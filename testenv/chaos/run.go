// Package chaos runs several Tidemark processes under seeded writers and random
// faults, and checks that no document is lost, stale, resurrected or sent backwards.
//
// A run is a series of rounds. In each, faults and rebuilds overlap while the writers write.
// Then comes a quiet point: all is mended, the writers rest, and after `tidemark wait` each
// generation must equal its SQL oracle. Nothing is ever repaired.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/testenv/internal/oracle"
	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/search"
)

// patience bounds any one step, so that a hang is a failure and not a stuck run.
const patience = 5 * time.Minute

// exitFailedDocuments is the status of a `wait` that has caught up, while failures are listed.
const exitFailedDocuments = 3

// rareRefresh spares the engine a tiny segment each second, and leaves it to `wait` to make changes searchable.
const rareRefresh = "refresh_interval: 5m"

type options struct {
	// seed fixes the catalogue, the faults and the writer's dice, but not their timing.
	seed   uint64
	binary product.Binary

	faults, faultsPerRound int
	// writes is the least number of row changes to commit.
	writes              int
	products, processes int
	kafka               bool
	// lanes is Tidemark's setting, or 0 for its default. With one server, 8 or more split a load into ranges.
	lanes int
	// servers counts the MySQL servers, and orders the rows that are sharded over them, if any.
	servers, orders int
	// idsNameServer puts {_server} in the orders' ids. Without it they move between servers too.
	idsNameServer bool
	// lots is the size of the indexes with a statement and with the clock, or 0.
	lots int
	// articles is the size of the index with embeddings, or 0.
	articles int
	// mariaDB follows MariaDB servers, whose binlog rotates with nearly every commit.
	mariaDB bool
	// replica gives the last server one, and fails over between them.
	replica bool
	// clusters starts brokers and engine nodes in place of the shared ones, which allows faults in them.
	clusters bool
	// rebuilds keeps one under way while there are faults.
	rebuilds bool
	// only, if set, names the kinds of fault to draw from.
	only []string
	// keepLogs keeps them after a run that passes, too.
	keepLogs bool
	logf     func(format string, args ...any)
}

func (o options) validate() error {
	switch {
	case min(o.faults, o.faultsPerRound, o.writes) < 1:
		return errors.New("faults, faults a round and writes must each be at least 1")
	case o.processes < 2:
		return errors.New("a takeover needs at least 2 processes")
	case o.products < minProducts:
		return fmt.Errorf("the writer needs at least %d products", minProducts)
	case o.orders != 0 && o.orders < minOrders:
		return fmt.Errorf("the writer needs at least %d orders, or none", minOrders)
	case o.lots != 0 && o.lots < minLots:
		return fmt.Errorf("the writer needs at least %d lots, or none", minLots)
	case o.articles != 0 && o.articles < minArticles:
		return fmt.Errorf("the writer needs at least %d articles, or none", minArticles)
	case o.mariaDB && o.replica:
		return errors.New("a run on MariaDB has no replica")
	case o.servers < 1 || o.servers == 1 && o.idsNameServer:
		return errors.New("a run needs a server, and two for ids that name theirs")
	}
	return nil
}

// faultGap is the mean time between the starts of two faults. With clusters, a round spans a node's restart.
func (o options) faultGap() time.Duration {
	if o.clusters {
		return 1100 * time.Millisecond
	}
	return 700 * time.Millisecond
}

// spreads is whether the leader can hand a server to a delegate.
func (o options) spreads() bool {
	return o.kafka && o.servers > 1 && (o.idsNameServer || o.orders == 0)
}

// run returns what it saw. An error means that the run itself broke down.
func run(ctx context.Context, o options, b backends) (_ *report, err error) {
	r := newReport(o.seed)
	if err := o.validate(); err != nil {
		return r, err
	}
	r.spreads = o.spreads()
	rounds, err := planRounds(o)
	if err != nil {
		return r, err
	}
	w := &world{options: o, backends: b, report: r, history: newHistory(r), jobs: jobLog{byNumber: map[int]job{}}, heldBulks: make(chan *heldBulk)}
	defer func() { err = errors.Join(err, w.close(err != nil || r.verdict() != nil)) }()
	if err := w.open(ctx); err != nil {
		return r, err
	}
	if err := w.whileWriting(ctx, lease, 0, w.firstLoad); err != nil {
		return r, fmt.Errorf("the first load: %w", err)
	}
	if err := w.quietPoint(ctx, false); err != nil {
		return r, fmt.Errorf("after the first load: %w", err)
	}
	if slices.ContainsFunc(slices.Concat(rounds...), func(f fault) bool { return f.name == restored }) {
		if err := w.backUpAndRetire(ctx); err != nil {
			return r, fmt.Errorf("the backup: %w", err)
		}
		if err := w.noteGenerations(ctx, w.indexes[0]); err != nil {
			return r, err
		}
	}
	readers, stopReading := context.WithCancel(ctx)
	var reading errgroup.Group
	for _, x := range w.indexes {
		reading.Go(func() error { return w.readAlias(readers, x) })
	}
	defer func() {
		stopReading()
		err = errors.Join(err, reading.Wait())
	}()
	for i, faults := range rounds {
		// A wrong document would be counted again at each later quiet point.
		if r.failed() {
			break
		}
		began := time.Now()
		if err := w.round(ctx, faults, (i+1)*o.writes/len(rounds)); err != nil {
			return r, fmt.Errorf("round %d: %w", i+1, err)
		}
		mended := time.Now()
		r.roundTime += mended.Sub(began)
		if err := w.quietPoint(ctx, faults[0].name == harmfulDDL); err != nil {
			return r, fmt.Errorf("after round %d: %w", i+1, err)
		}
		o.logf("round %d of %d: %.1f s of faults, %.1f s to settle and compare, %d writes so far",
			i+1, len(rounds), mended.Sub(began).Seconds(), time.Since(mended).Seconds(), r.writes.Load())
	}
	return r, nil
}

func (w *world) firstLoad(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	for _, m := range w.members {
		if err := m.start(ctx); err != nil {
			return err
		}
	}
	// The writers are at work, so a row that is moving between shards may be listed. The quiet point shows that it clears.
	result, err := w.operator.Succeed(ctx, "wait", "--timeout", patience.String())
	if result.ExitCode == exitFailedDocuments {
		return nil
	}
	return err
}

// round returns once every fault is mended and the last rebuild is done. The writers stop with the faults,
// since on a small machine they leave the jobs little time.
func (w *world) round(ctx context.Context, faults []fault, writes int) error {
	all, ctx := errgroup.WithContext(ctx)
	mended := make(chan struct{})
	all.Go(func() error {
		defer close(mended)
		return w.whileWriting(ctx, faults[len(faults)-1].after, writes, func(writing context.Context) error {
			if w.rebuilds && (len(w.indexes) > 1 || faults[0].name != indexDeleted) {
				all.Go(func() error { return w.keepRebuilding(ctx, mended) })
			}
			injecting, writing := errgroup.WithContext(writing)
			for _, f := range faults {
				injecting.Go(func() error { return w.inject(writing, f) })
			}
			return injecting.Wait()
		})
	})
	return all.Wait()
}

// whileWriting returns once work is done, span has passed, and the run's writes have reached target.
func (w *world) whileWriting(ctx context.Context, span time.Duration, target int, work func(context.Context) error) error {
	all, ctx := errgroup.WithContext(ctx)
	done := make(chan struct{})
	// Spread over the time that a round's faults take, so that the last of them meets writes too.
	usual := time.Duration(w.faultsPerRound)*w.faultGap() + 2*lease
	rowsPerSecond := float64(w.writes*w.faultsPerRound/w.faults+1) / usual.Seconds()
	for _, x := range w.indexes {
		x.claimed.Store(false)
		if x.share > 0 {
			x.beginRound(span)
			all.Go(func() error { return w.write(ctx, x, x.share*rowsPerSecond, int64(target), done) })
		}
	}
	end := time.Now().Add(span)
	all.Go(func() error {
		defer close(done)
		if err := work(ctx); err != nil {
			return err
		}
		return sleep(ctx, time.Until(end))
	})
	return all.Wait()
}

// write runs one round's steps, until done is closed and target rows have changed in all.
func (w *world) write(ctx context.Context, load workload, rowsPerSecond float64, target int64, done <-chan struct{}) error {
	for {
		began := time.Now()
		rows, err := load.step(ctx)
		if err != nil {
			return err
		}
		enough := w.report.writes.Add(rows) >= target
		pause := time.Duration(float64(max(rows, 1))/rowsPerSecond*float64(time.Second)) - time.Since(began)
		select {
		case <-done:
			if enough {
				return nil
			}
			pause = 0
		default:
			if enough {
				pause *= 2 // a long fault must not use up the cold rows
			}
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (w *world) inject(ctx context.Context, f fault) error {
	if err := sleep(ctx, f.after); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	began := time.Now()
	w.note("begin: %s", f.name)
	if err := f.inject(w, ctx, dice{rand.New(rand.NewPCG(f.seed, 0))}); err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	w.note("end: %s, after %.1f s", f.name, time.Since(began).Seconds())
	w.report.countFault(f.name)
	return nil
}

// quietPoint compares each alias once, straight after `wait`: polling would forgive an early return.
func (w *world) quietPoint(ctx context.Context, reconcileDue bool) error {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	w.note("quiet point")
	for _, m := range w.members {
		if err := m.alive(); err != nil {
			return err
		}
	}
	if _, err := w.operator.Succeed(ctx, "wait", "--timeout", patience.String()); err != nil {
		return err
	}
	w.note("waited")
	node := w.engine.data[w.report.quietPoints%len(w.engine.data)]
	for _, x := range w.indexes {
		found, err := oracle.CompareAll(ctx, x.oracle(), node, x.alias)
		if err != nil {
			return err
		}
		w.report.compared(x.alias, found)
	}
	status, err := w.operator.Status(ctx)
	if err != nil {
		return err
	}
	var compared []string
	for _, x := range w.indexes {
		fresh := slices.ContainsFunc(status.Indexes[x.alias].Generations, func(g product.Generation) bool { return !slices.Contains(x.generations, g.Index) })
		x.generations = nil
		for _, g := range status.Indexes[x.alias].Generations {
			x.generations = append(x.generations, g.Index)
			checked := g.State == "live"
			if g.State == "previous" && fresh {
				if checked, err = w.comparePrevious(ctx, x, node, g.Index); err != nil {
					return err
				}
			}
			if checked {
				compared = append(compared, g.Index)
			}
		}
	}
	err = w.countFailures(ctx)
	for _, s := range w.databases {
		err = errors.Join(err, s.checkRowLocks(ctx))
	}
	jobs, last := w.jobs.since(w.report.lastJob)
	w.report.endRound(jobs, last, compared, reconcileDue)
	return err
}

// countFailures passes over a generation that a job has yet to mend. That is never a live one, or `wait` would have failed.
func (w *world) countFailures(ctx context.Context) error {
	mending := w.jobs.openOn()
	failures, err := w.operator.Failures(ctx)
	for _, f := range failures {
		if slices.Contains(mending, f.Generation) {
			w.note("left to a job: the failure of %s/%s", f.Generation, f.ID)
		} else {
			w.report.violation(stillFailing, 1, fmt.Sprintf("%s/%s: %s", f.Generation, f.ID, f.Reason))
		}
	}
	return err
}

// comparePrevious finds what was lost before a rebuild hid it. `wait` does not cover such a generation, so it
// gets some time, and is passed over if a job has yet to mend it.
func (w *world) comparePrevious(ctx context.Context, x *index, node search.Client, generation string) (compared bool, _ error) {
	for deadline := time.Now().Add(patience / 6); ; {
		if slices.Contains(w.jobs.openOn(), generation) {
			return false, nil
		}
		if _, err := w.engine.ask(ctx, http.MethodPost, "/"+generation+"/_refresh"); err != nil {
			return false, err
		}
		found, err := oracle.CompareAll(ctx, x.oracle(), node, generation)
		if err != nil {
			return false, err
		}
		if found.Err() == nil || time.Now().After(deadline) {
			w.report.compared(generation, found)
			return true, nil
		}
		if err := sleep(ctx, time.Second); err != nil {
			return false, err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) between(low, high time.Duration) time.Duration {
	return low + time.Duration(d.Int64N(int64(high-low)))
}
