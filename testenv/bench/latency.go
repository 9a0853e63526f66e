//go:build bench && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/testenv/bench/internal/report"
)

const (
	// probesPerSecond bounds the load that watching puts on the index.
	probesPerSecond = 100
	shortestLook    = 2 * time.Millisecond
)

// probe is a commit that is watched until a GET shows another version of its document, or none after a delete.
type probe struct {
	id              string
	oldVersion      int64
	committed, next time.Time
}

func (b *bench) latency(rate int, start followFunc) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		f, err := b.follow(ctx, turn, start, rate)
		if err := errors.Join(err, b.settle(ctx)); err != nil {
			return sample{}, err
		}
		s, err := b.timeCommits(ctx, ctx, f, rate)
		if err != nil {
			return s, err
		}
		if err := f.await(ctx, s.Rows); err != nil {
			return s, err
		}
		return s, f.finish(ctx, b.changedBy(s.Rows))
	}
}

// timeCommits measures from the return of a commit to the answer of the first GET that shows it.
func (b *bench) timeCommits(ctx, during context.Context, f follower, rate int) (sample, error) {
	if rate*b.Seconds > b.Rows {
		return sample{}, fmt.Errorf("each commit needs a row of its own: use -rows %d or more, or fewer -seconds", rate*b.Seconds)
	}
	every := rate / probesPerSecond
	ids := make([]string, probesPerSecond*b.Seconds)
	for i := range ids {
		ids[i] = strconv.Itoa(1 + i*every)
	}
	oldVersions, err := b.engine.versions(ctx, f.index, ids)
	if err != nil {
		return sample{}, err
	}
	probes := make(chan probe, len(ids))
	w := writer{data: b.shop, rate: rate, committed: func(n int) {
		if now := time.Now(); n%every == 0 {
			probes <- probe{id: ids[n/every], oldVersion: oldVersions[n/every], committed: now, next: now.Add(shortestLook)}
		}
	}}
	var s sample
	var waits []time.Duration
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		defer close(probes)
		s, err = b.timeWriter(ctx, during, w, f)
		return err
	})
	group.Go(func() (err error) { waits, err = b.watch(ctx, f.index, probes); return err })
	if err := group.Wait(); err != nil {
		return s, err
	}
	if len(waits) == 0 {
		return s, errors.New("the turn ended before a commit was watched; use more -rows")
	}
	slices.Sort(waits)
	s.Probes, s.P50, s.P99 = len(waits), percentile(waits, 50), percentile(waits, 99)
	return s, nil
}

// watch looks at a probe again after a tenth of its age, so that a slow contender is not
// slowed further. A wait is thus overstated by up to a tenth, or 2 ms, and one round trip.
func (b *bench) watch(ctx context.Context, index string, probes <-chan probe) ([]time.Duration, error) {
	const giveUp = 2 * time.Minute
	var waits []time.Duration
	var pending []*probe
	tick := time.NewTicker(time.Millisecond)
	defer tick.Stop()
	for probes != nil || len(pending) > 0 {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case p, open := <-probes:
			if open {
				pending = append(pending, &p)
			} else {
				probes = nil
			}
		case <-tick.C:
		}
		var due []*probe
		var ids []string
		for _, p := range pending {
			if !p.next.After(time.Now()) {
				due, ids = append(due, p), append(ids, p.id)
			}
		}
		if len(due) == 0 || len(probes) > 0 {
			continue
		}
		versions, err := b.engine.versions(ctx, index, ids)
		if err != nil {
			return nil, err
		}
		now := time.Now()
		for i, p := range due {
			switch age := now.Sub(p.committed); {
			case versions[i] != p.oldVersion:
				waits, pending = append(waits, age), slices.DeleteFunc(pending, func(other *probe) bool { return other == p })
			case age > giveUp:
				return nil, fmt.Errorf("the change to document %s has not arrived after %s", p.id, giveUp)
			default:
				p.next = now.Add(max(shortestLook, age/10))
			}
		}
	}
	return waits, nil
}

// percentile is by nearest rank, in milliseconds.
func percentile(sorted []time.Duration, percent float64) float64 {
	return float64(sorted[int(math.Ceil(percent*float64(len(sorted))/100))-1].Microseconds()) / 1000
}

// latencyInRebuild commits only while a rebuild runs, and cancels what is left of that.
func (b *bench) latencyInRebuild(rate int) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		f, err := b.follow(ctx, turn, b.tidemarkFollows, rate)
		if err := errors.Join(err, b.settle(ctx)); err != nil {
			return sample{}, err
		}
		p, leader := b.flat.standing, f.processes[0]
		rebuild, err := p.start(turn, "rebuild", p.name)
		if err != nil {
			return sample{}, err
		}
		if err := p.awaitRebuiltRows(ctx, leader); err != nil {
			return sample{}, errors.Join(err, rebuild.alive())
		}
		during, ended := context.WithCancel(ctx)
		defer ended()
		go func() { <-rebuild.exited; ended() }()
		s, err := b.timeCommits(ctx, during, f, rate)
		if err != nil {
			return s, err
		}
		if s.Seconds < float64(b.Seconds)/2 {
			s.Caveat = strings.TrimSuffix(fmt.Sprintf("the rebuild lasted only %.1f s; %s", s.Seconds, s.Caveat), "; ")
		}
		if s.Detail, err = p.endRebuild(ctx, rebuild); err != nil {
			return s, err
		}
		if err := f.await(ctx, s.Rows); err != nil {
			return s, err
		}
		return s, f.finish(ctx, b.changedBy(s.Rows))
	}
}

func (p *pipeline) awaitRebuiltRows(ctx context.Context, leader *child) error {
	if err := leader.awaitLog(ctx, "kind=rebuild"); err != nil {
		return err
	}
	return until(ctx, func() (bool, error) {
		status, err := p.cli.Status(ctx)
		for _, job := range slices.Backward(status.Jobs) {
			if job.Kind == "rebuild" {
				return job.Rows > 0 || job.State != "running", err
			}
		}
		return false, err
	})
}

// endRebuild cancels the rebuild unless it has succeeded, and says how far it got.
func (p *pipeline) endRebuild(ctx context.Context, rebuild *child) (string, error) {
	status, err := p.cli.Status(ctx)
	if err != nil {
		return "", err
	}
	for _, job := range status.Jobs {
		if job.Kind != "rebuild" || job.State != "running" {
			continue
		}
		detail := fmt.Sprintf("the rebuild had read %s rows", report.Count(job.Rows))
		if _, err := p.cli.Succeed(ctx, "jobs", "cancel", job.ID); err != nil && rebuild.wait(ctx) != nil {
			return detail, err
		}
		return detail, nil
	}
	return "the rebuild finished", rebuild.wait(ctx)
}
