//go:build bench && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/async"
)

const (
	steadyRate = 100 // commits a second
	// steadyRows is how many documents each commit changes.
	steadyRows = 5
	// steadyCycle is the length of the mix, whose first commit is watched.
	steadyCycle = 10
	// steadyLife is how many cycles a new item lasts.
	steadyLife = 100
)

// steadyWrites returns the commits for a catalogue of so many items, and the id to watch for each
// cycle. Watched ids are even and change once. All other updates go to odd ids, all over the table.
func steadyWrites(items, cycles int) (statements, watched []string) {
	const stride = 7919 // a prime
	half, drawn := items/2, 0
	scattered := func() (ids []int) {
		for range steadyRows {
			drawn++
			ids = append(ids, 1+2*(drawn*stride%half))
		}
		return ids
	}
	added := func(cycle int) (ids []int) {
		for i := range steadyRows {
			ids = append(ids, items+1+cycle*steadyRows+i)
		}
		return ids
	}
	for n := range cycles * steadyCycle {
		var statement string
		switch cycle, step := n/steadyCycle, n%steadyCycle; {
		case step == 0:
			id := 2 * (1 + cycle*(half/cycles))
			watched, statement = append(watched, strconv.Itoa(id)), raiseStock(append(scattered()[1:], id))
		case step <= 2:
			statement = "UPDATE variants SET stock = stock + 1 WHERE position = 0 AND item_id IN (" + joinIDs(scattered(), ",") + ")"
		case step == 3:
			const rest = ", 2, 'New lantern', 9.99, 1)"
			statement = "INSERT INTO items VALUES (" + joinIDs(added(cycle), rest+", (") + rest
		case step == 4 && cycle >= steadyLife:
			statement = "DELETE FROM items WHERE id IN (" + joinIDs(added(cycle-steadyLife), ",") + ")"
		default:
			statement = raiseStock(scattered())
		}
		statements = append(statements, statement)
	}
	return statements, watched
}

func raiseStock(items []int) string {
	return "UPDATE items SET stock = stock + 1 WHERE id IN (" + joinIDs(items, ",") + ")"
}

func joinIDs(ids []int, separator string) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.Itoa(id)
	}
	return strings.Join(texts, separator)
}

// steady commits for -steady. The writer goes on while the leader is killed and replaced.
func (l *large) steady(ctx context.Context, turn *scope) (sample, error) {
	cycles := int(l.b.steadyFor.Seconds()) * steadyRate / steadyCycle
	if cycles > l.data.rows/2 {
		return sample{}, errors.New("each watched commit needs an item of its own; use more -large-rows, or a shorter -steady")
	}
	// An earlier turn's new items go before this one starts, and this one's when it ends.
	removeNew := func(ctx context.Context) error {
		return execute(ctx, l.data.db, fmt.Sprintf("DELETE FROM items WHERE id > %d", l.data.rows))
	}
	if err := removeNew(ctx); err != nil {
		return sample{}, err
	}
	turn.atEnd(removeNew)
	earlier, err := l.begin(ctx, turn)
	if err != nil {
		return sample{}, err
	}
	statements, watched := steadyWrites(l.data.rows, cycles)
	var oldVersions []int64
	for ids := range slices.Chunk(watched, sampleSize) {
		versions, err := l.b.engine.versions(ctx, l.p.name, ids)
		if err != nil {
			return sample{}, err
		}
		oldVersions = append(oldVersions, versions...)
	}
	if err := l.b.rest(ctx); err != nil {
		return sample{}, err
	}
	probes, due := make(chan probe, cycles), make(chan struct{})
	w := writer{data: l.data, statements: statements, rate: steadyRate, committed: func(n int) {
		if now, cycle := time.Now(), n/steadyCycle; n%steadyCycle == 0 {
			probes <- probe{id: watched[cycle], oldVersion: oldVersions[cycle], committed: now, next: now.Add(shortestLook)}
		}
		if n == len(statements)/killAfter {
			close(due)
		}
	}}
	s, err := l.timeSteady(ctx, turn, w, probes, due)
	if err != nil {
		return s, err
	}
	return s, l.end(ctx, earlier)
}

// timeSteady replaces the leader once due is closed.
func (l *large) timeSteady(ctx context.Context, turn *scope, w writer, probes chan probe, due <-chan struct{}) (sample, error) {
	leader, err := l.p.start(turn, "run")
	if err != nil {
		return sample{}, err
	}
	if err := l.p.wait(ctx, leader); err != nil {
		return sample{}, err
	}
	m, err := l.b.startMeter(ctx, leader)
	if err != nil {
		return sample{}, err
	}
	var writing time.Duration
	var waits []time.Duration
	group, during := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(probes)
		_, err := w.run(during, len(w.statements), nil)
		writing = time.Since(m.began)
		return err
	})
	group.Go(func() (err error) { waits, err = l.b.watch(during, l.p.name, probes); return err })
	group.Go(func() (err error) {
		if err := async.Await(during, due); err != nil {
			return err
		}
		if err := leader.kill(); err != nil {
			return err
		}
		leader, err = l.p.start(turn, "run")
		m.children = append(m.children, leader)
		return err
	})
	if err := group.Wait(); err != nil {
		return sample{}, err
	}
	if err := l.p.wait(ctx, leader); err != nil {
		return sample{}, err
	}
	s, err := m.stop(ctx, len(w.statements))
	s.Seconds = thousandths(writing.Seconds())
	s.Caveat = w.shortfall(s)
	s.Rows *= steadyRows
	slices.Sort(waits)
	s.Probes, s.P50, s.P99 = len(waits), percentile(waits, 50), percentile(waits, 99)
	s.Detail = fmt.Sprintf("the slowest took %.0f ms", percentile(waits, 100))
	return s, errors.Join(err, leader.stop(ctx))
}
