//go:build bench && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	everydayRate   = 100 // commits a second
	everydayWarmUp = 2 * everydayRate
)

// everyday is one application at one size. Its turns share one index.
type everyday struct {
	b       *bench
	data    *dataset
	planner *planner
	// loaded is nil until the first turn.
	loaded *pipeline
	// documents is how many the index should have.
	documents int
}

func (b *bench) everydayTrial(name string, app *application, rows int) trial {
	e := &everyday{b: b, data: &dataset{rows: rows, application: app}, documents: rows}
	return trial{name, e.data, e.turn}
}

func (e *everyday) load(ctx context.Context, turn *scope) error {
	p := e.b.newPipeline(&e.b.scope, e.data, e.data.application.index)
	p.noAudit = true
	s, err := p.load(ctx, turn, inProcess)
	if err != nil {
		return err
	}
	progress("loaded %s: %s", e.data.name, s)
	e.loaded, e.planner = p, newPlanner(e.data, e.b.Seed)
	return nil
}

func (e *everyday) turn(ctx context.Context, turn *scope) (sample, error) {
	if e.loaded == nil {
		if err := e.load(ctx, turn); err != nil {
			return sample{}, err
		}
	}
	leader, err := e.loaded.start(turn, "run")
	if err != nil {
		return sample{}, err
	}
	if err := errors.Join(e.loaded.wait(ctx, leader), e.b.settle(ctx)); err != nil {
		return sample{}, err
	}
	if _, err := e.play(ctx, leader, everydayWarmUp); err != nil {
		return sample{}, err
	}
	s, err := e.play(ctx, leader, everydayRate*e.b.Seconds)
	if err := errors.Join(err, leader.stop(ctx)); err != nil {
		return s, err
	}
	// The status lists only the latest jobs.
	log, err := os.ReadFile(leader.log)
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, "job started") && strings.Contains(line, "kind=reconcile") {
			s.Reconciles++
		}
	}
	return s, err
}

// play commits writes at a steady rate, and checks the index once it has caught up.
func (e *everyday) play(ctx context.Context, leader *child, count int) (sample, error) {
	writes, err := e.planner.plan(count)
	if err != nil {
		return sample{}, err
	}
	ids := e.b.sampleIDs(e.data.rows)
	for _, w := range writes {
		ids = append(ids, w.ids...)
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	before, beforeErr := e.data.documents(ctx, e.loaded.index, ids)
	earlier, statsErr := e.b.engine.stats(ctx, e.loaded.name)
	if err := errors.Join(beforeErr, statsErr); err != nil {
		return sample{}, err
	}
	s, err := e.timeWrites(ctx, leader, writes)
	if err != nil {
		return s, err
	}
	if err := e.loaded.wait(ctx, leader); err != nil {
		return s, err
	}
	after, afterErr := e.data.documents(ctx, e.loaded.index, ids)
	later, statsErr := e.b.engine.stats(ctx, e.loaded.name)
	if err := errors.Join(afterErr, statsErr); err != nil {
		return s, err
	}
	s.IndexWrites = later.attempts() - earlier.attempts()
	for _, w := range writes {
		for _, id := range w.ids {
			if changed := before[id] != after[id]; changed != w.alters {
				return s, fmt.Errorf("the mix is wrong about whether %s alters document %s", w.sql, id)
			} else if changed {
				s.Changed++
			}
		}
	}
	e.documents += len(after) - len(before)
	return s, e.check(ctx, ids, after)
}

// timeWrites watches the last document of each write that alters any.
func (e *everyday) timeWrites(ctx context.Context, leader *child, writes []write) (sample, error) {
	var statements, watched []string
	for _, w := range writes {
		statements = append(statements, w.sql)
		if w.alters {
			watched = append(watched, w.ids[len(w.ids)-1])
		}
	}
	versions, err := e.b.engine.versions(ctx, e.loaded.name, watched)
	if err != nil {
		return sample{}, err
	}
	oldVersions := map[string]int64{}
	for i, id := range watched {
		oldVersions[id] = versions[i]
	}
	probes := make(chan probe, len(watched))
	w := writer{data: e.data, statements: statements, rate: everydayRate, committed: func(n int) {
		if now, ids := time.Now(), writes[n].ids; writes[n].alters {
			id := ids[len(ids)-1]
			probes <- probe{id: id, oldVersion: oldVersions[id], committed: now, next: now.Add(shortestLook)}
		}
	}}
	m, err := e.b.startMeter(ctx, leader)
	if err != nil {
		return sample{}, err
	}
	var s sample
	var waits []time.Duration
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(probes)
		commits, err := w.run(ctx, len(writes), nil)
		if err == nil {
			s, err = m.stop(ctx, commits)
		}
		return err
	})
	group.Go(func() (err error) { waits, err = e.b.watch(ctx, e.loaded.name, probes); return err })
	if err := group.Wait(); err != nil {
		return s, err
	}
	slices.Sort(waits)
	s.Probes, s.P50, s.P99 = len(waits), percentile(waits, 50), percentile(waits, 99)
	s.Detail, s.Caveat = fmt.Sprintf("the slowest took %.0f ms", percentile(waits, 100)), w.shortfall(s)
	return s, nil
}

// check requires the index to have the right number of documents, and of the ids just those that are expected.
func (e *everyday) check(ctx context.Context, ids []string, expected map[string]string) error {
	for chunk := range slices.Chunk(ids, sampleSize) {
		found, err := e.b.engine.Find(ctx, e.loaded.name, chunk...)
		if err != nil {
			return err
		}
		for _, id := range chunk {
			if wanted := expected[id] != ""; wanted != (found[id] != nil) {
				return fmt.Errorf("document %s is %q in MySQL, and %q in the index", id, expected[id], found[id])
			}
		}
		if len(found) == 0 {
			continue
		}
		if err := e.data.compare(ctx, e.loaded.index, found); err != nil {
			return err
		}
	}
	if e.b.FullVerify {
		return e.b.checkIndex(ctx, e.data, e.loaded.index, e.loaded.name, e.data.rows+e.planner.writes, 0)
	}
	return e.b.engine.requireCount(ctx, e.loaded.name, e.documents)
}

// documents returns what the oracle has for some ids.
func (d *dataset) documents(ctx context.Context, kind indexKind, ids []string) (map[string]string, error) {
	rows, err := d.db.QueryContext(ctx, kind.oracle+" WHERE p.id IN ("+strings.Join(ids, ",")+")")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	documents := map[string]string{}
	for rows.Next() {
		var id, document string
		if err := rows.Scan(&id, &document); err != nil {
			return nil, err
		}
		documents[id] = document
	}
	return documents, rows.Err()
}
