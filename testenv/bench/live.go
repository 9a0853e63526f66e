//go:build bench && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/async"
)

const (
	// pacedConnections is enough that a slow commit does not hold up the next.
	pacedConnections   = 16
	unpacedConnections = 4
	warmUpCommits      = 200
)

// follower is a running contender that keeps an index up to date.
type follower struct {
	// index is empty if nobody follows.
	index     string
	processes []*child
	// await returns when so many more commits are searchable.
	await func(ctx context.Context, commits int) error
	// finish checks the index after commits to the products 1 to changed.
	finish func(ctx context.Context, changed int) error
}

type followFunc func(ctx context.Context, turn *scope, paced bool) (follower, error)

func nobody(context.Context, *scope, bool) (follower, error) {
	nothing := func(context.Context, int) error { return nil }
	return follower{await: nothing, finish: nothing}, nil
}

func (b *bench) tidemarkFollows(ctx context.Context, turn *scope, _ bool) (follower, error) {
	p, err := b.standing(ctx, &b.flat)
	if err != nil {
		return follower{}, err
	}
	return p.follow(ctx, turn, throughKafka)
}

// follow starts a pipeline that has been loaded.
func (p *pipeline) follow(ctx context.Context, turn *scope, way route) (follower, error) {
	_, err := p.rewind(ctx, nil)
	if err := errors.Join(err, p.configure(turn, way)); err != nil {
		return follower{}, err
	}
	process, err := p.start(turn, "run")
	if err != nil {
		return follower{}, err
	}
	return follower{
		index: p.name, processes: []*child{process},
		await: func(ctx context.Context, _ int) error { return p.wait(ctx, process) },
		finish: func(ctx context.Context, changed int) error {
			return errors.Join(process.stop(ctx), p.requireNoReconcile(ctx), p.check(ctx, turn, way, changed))
		},
	}, p.wait(ctx, process)
}

func (b *bench) debeziumFollows(ctx context.Context, turn *scope, paced bool) (follower, error) {
	now, err := b.position(ctx)
	if err != nil {
		return follower{}, err
	}
	var extra map[string]string
	if paced {
		extra = forLatency
	}
	c, err := b.newConnector(ctx, turn, b.shop, &now, extra)
	if err != nil {
		return follower{}, err
	}
	sink, err := b.startBulkLoop(ctx, turn, c)
	if err != nil {
		return follower{}, err
	}
	events := 0
	return follower{
		index: sink.index, processes: []*child{c.child},
		await: func(ctx context.Context, commits int) error {
			events += commits
			return sink.awaitSearchable(ctx, events)
		},
		finish: func(ctx context.Context, changed int) error {
			return b.checkIndex(ctx, b.shop, flatIndex, sink.index, changed, changed)
		},
	}, c.start(ctx)
}

// writer commits single-row updates to the products 1, 2, 3 and so on, round the table.
type writer struct {
	data *dataset
	// statements, if set, are committed in place of those updates.
	statements []string
	// rate is in commits a second. Zero is as fast as MySQL goes.
	rate int
	// committed, if set, hears of each commit by its number from 0.
	committed func(n int)
}

// run commits until it has made limit commits or stop is closed, and returns how many it made.
func (w writer) run(ctx context.Context, limit int, stop <-chan struct{}) (int, error) {
	connections := pacedConnections
	if w.rate == 0 {
		connections = unpacedConnections
	}
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	start := time.Now()
	for range connections {
		group.Go(func() error {
			for {
				select {
				case <-stop:
					return nil
				default:
				}
				n := int(next.Add(1) - 1)
				if n >= limit {
					return nil
				}
				if w.rate > 0 {
					if err := async.Sleep(ctx, time.Until(start.Add(time.Duration(n)*time.Second/time.Duration(w.rate)))); err != nil {
						return err
					}
				}
				if err := w.commit(ctx, n); err != nil {
					return err
				}
				if w.committed != nil {
					w.committed(n)
				}
			}
		})
	}
	err := group.Wait()
	return min(int(next.Load()), limit), err
}

func (w writer) commit(ctx context.Context, n int) error {
	if w.statements != nil {
		return execute(ctx, w.data.db, w.statements[n])
	}
	id := 1 + n%w.data.rows
	return w.data.update(ctx, id, id)
}

// shortfall is the caveat for a turn in which the writer fell behind its rate, or "".
func (w writer) shortfall(s sample) string {
	if s.Rate() < 0.95*float64(w.rate) {
		return fmt.Sprintf("the writer reached only %.0f commits/s", s.Rate())
	}
	return ""
}

// follow starts a follower and sees a few commits through it.
func (b *bench) follow(ctx context.Context, turn *scope, start followFunc, rate int) (follower, error) {
	f, err := start(ctx, turn, rate > 0)
	if err != nil {
		return f, err
	}
	if _, err := (writer{data: b.shop, rate: 1000}).run(ctx, warmUpCommits, nil); err != nil {
		return f, err
	}
	return f, f.await(ctx, warmUpCommits)
}

// timeWriter measures w for -seconds, or until during ends.
func (b *bench) timeWriter(ctx, during context.Context, w writer, f follower) (sample, error) {
	m, err := b.startMeter(ctx, f.processes...)
	if err != nil {
		return sample{}, err
	}
	during, cancel := context.WithTimeout(during, time.Duration(b.Seconds)*time.Second)
	defer cancel()
	limit := w.rate * b.Seconds
	if w.rate == 0 {
		limit = math.MaxInt
	}
	commits, err := w.run(ctx, limit, during.Done())
	if err != nil {
		return sample{}, err
	}
	s, err := m.stop(ctx, commits)
	s.Caveat = w.shortfall(s)
	return s, err
}

// write measures a writer at full speed, beside a follower.
func (b *bench) write(start followFunc) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		f, err := b.follow(ctx, turn, start, 0)
		if err := errors.Join(err, b.settle(ctx)); err != nil {
			return sample{}, err
		}
		s, err := b.timeWriter(ctx, ctx, writer{data: b.shop}, f)
		if err != nil {
			return s, err
		}
		stopped := time.Now()
		if err := f.await(ctx, s.Rows); err != nil {
			return s, err
		}
		if f.index != "" {
			s.Detail = fmt.Sprintf("searchable %.1f s after the last commit", time.Since(stopped).Seconds())
		}
		return s, f.finish(ctx, b.changedBy(s.Rows))
	}
}

// changedBy is how many products a turn of so many commits has changed.
func (b *bench) changedBy(commits int) int { return min(max(commits, warmUpCommits), b.Rows) }
