// Package chaos runs several Tidemark processes under seeded writers and random
// faults, and checks that no document is lost, stale, resurrected or sent backwards.
//
// A run is a series of rounds. In each, faults overlap while the writers write. Then
// comes a quiet point: all is mended, the writers rest, and after `tidemark wait` each
// index must equal its SQL oracle. Nothing is ever repaired.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/testenv/internal/oracle"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

const (
	// faultGap is the mean time between the starts of two faults.
	faultGap = 700 * time.Millisecond
	// patience bounds any one step, so that a hang is a failure and not a stuck run.
	patience = 3 * time.Minute
)

type options struct {
	// seed fixes the catalogue, the faults and the writer's dice, but not their timing.
	seed   uint64
	binary product.Binary

	faults, faultsPerRound int
	// writes is the least number of row changes to commit.
	writes              int
	products, processes int
	kafka               bool
	// servers counts the MySQL servers, and orders the rows that are sharded over them, if any.
	servers, orders int
	// idsNameServer puts {_server} in the orders' ids. Without it they move between servers too.
	idsNameServer bool
	// ownJVMs starts a broker and an engine for this run alone, which allows faults in them.
	ownJVMs bool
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
	case o.servers < 1 || o.servers == 1 && o.idsNameServer:
		return errors.New("a run needs a server, and two for ids that name theirs")
	}
	return nil
}

// spreads is whether the leader can hand a server to a delegate.
func (o options) spreads() bool {
	return o.kafka && o.servers > 1 && (o.idsNameServer || o.orders == 0)
}

// run returns what it saw. An error means that the run itself broke down.
func run(ctx context.Context, o options) (_ *report, err error) {
	r := newReport(o.seed)
	if err := o.validate(); err != nil {
		return r, err
	}
	r.spreads = o.spreads()
	rounds, err := planRounds(o)
	if err != nil {
		return r, err
	}
	w := &world{options: o, report: r, history: newHistory(r), heldBulks: make(chan *heldBulk)}
	defer func() { err = errors.Join(err, w.close(err != nil)) }()
	if err := w.open(ctx); err != nil {
		return r, err
	}
	if err := w.quietPoint(ctx, false); err != nil {
		return r, fmt.Errorf("after the snapshot: %w", err)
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
		if err := w.quietPoint(ctx, faults[0].name == harmfulDDL); err != nil {
			return r, fmt.Errorf("after round %d: %w", i+1, err)
		}
		o.logf("round %d of %d: %.1f s of faults, %.1f s to settle and compare, %d writes so far",
			i+1, len(rounds), mended.Sub(began).Seconds(), time.Since(mended).Seconds(), r.writes.Load())
	}
	return r, nil
}

// round returns once every fault is mended and the run's writes have reached target.
func (w *world) round(ctx context.Context, faults []fault, target int) error {
	for _, x := range w.indexes {
		x.beginRound()
	}
	all, ctx := errgroup.WithContext(ctx)
	mended := make(chan struct{})
	// Spread over the time that the faults take, so that the last of them meets writes too.
	span := time.Duration(len(faults))*faultGap + 2*lease
	rowsPerSecond := float64(w.writes*w.faultsPerRound/w.faults+1) / span.Seconds()
	for _, x := range w.indexes {
		all.Go(func() error { return w.write(ctx, x, x.share*rowsPerSecond, int64(target), mended) })
	}
	all.Go(func() error {
		defer close(mended)
		injecting, ctx := errgroup.WithContext(ctx)
		for _, f := range faults {
			injecting.Go(func() error { return w.inject(ctx, f) })
		}
		return injecting.Wait()
	})
	return all.Wait()
}

// write runs one round's steps, until mended is closed and target rows have changed in all.
func (w *world) write(ctx context.Context, load workload, rowsPerSecond float64, target int64, mended <-chan struct{}) error {
	for {
		began := time.Now()
		rows, err := load.step(ctx)
		if err != nil {
			return err
		}
		enough := w.report.writes.Add(rows) >= target
		pause := time.Duration(float64(max(rows, 1))/rowsPerSecond*float64(time.Second)) - time.Since(began)
		select {
		case <-mended:
			if enough {
				return nil
			}
			pause = 0
		default:
			if enough {
				pause *= 4 // a long fault must not use up the cold rows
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

// quietPoint compares once, straight after `wait`: polling would forgive an early return.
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
	for _, x := range w.indexes {
		found, err := oracle.CompareAll(ctx, x.oracle(), w.engine, x.alias)
		if err != nil {
			return err
		}
		w.report.compared(x.alias, found)
	}
	status, err := w.operator.Succeed(ctx, "status", "--json")
	if err != nil {
		return err
	}
	return w.report.readStatus(status.Stdout, reconcileDue)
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
