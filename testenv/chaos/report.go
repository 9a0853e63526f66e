package chaos

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/oracle"
)

// violation is a way in which a run fails.
type violation string

const (
	missing     violation = "missing"
	stale       violation = "stale"
	orphaned    violation = "orphaned"
	backwards   violation = "gone backwards"
	resurrected violation = "resurrected"
	// stillFailing is a document that is listed as a failure at a quiet point.
	stillFailing violation = "still failing"
	// unreadable is traffic that the observer could not follow, and so did not check.
	unreadable violation = "unreadable"
)

const maxSamples = 20

// report is what a run did and saw.
type report struct {
	seed  uint64
	began time.Time
	// logs is the folder kept after a failure.
	logs string
	// spreads is whether the run should have delegates.
	spreads                       bool
	delegateAnswers, delegatesHit atomic.Int64

	writes, indexWrites, aliasReads, overtakenBulks atomic.Int64
	// swapSteps counts reads that were older in a new generation than just before in the old.
	swapSteps atomic.Int64

	mu                            sync.Mutex
	faults, jobs, reconciles      map[string]int
	violations                    map[violation]int
	samples                       []string
	quietPoints, comparedRows     int
	lastJob                       int
	roundsWithPass, roundsInDoubt int
}

func newReport(seed uint64) *report {
	return &report{
		seed: seed, began: time.Now(),
		faults: map[string]int{}, jobs: map[string]int{}, reconciles: map[string]int{}, violations: map[violation]int{},
	}
}

func (r *report) countFault(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults[name]++
}

func (r *report) violation(kind violation, count int, samples ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if count > 0 {
		r.violations[kind] += count
	}
	for _, sample := range samples[:min(len(samples), maxSamples-len(r.samples))] {
		r.samples = append(r.samples, time.Now().Format("15:04:05.000 ")+sample)
	}
}

func (r *report) failed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.violations) > 0
}

func (r *report) compared(alias string, found oracle.Report) {
	for i := range found.Samples {
		found.Samples[i] = alias + "/" + found.Samples[i]
	}
	r.violation(missing, found.Missing)
	r.violation(orphaned, found.Orphaned)
	r.violation(stale, found.Stale, found.Samples...)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.comparedRows += found.Rows
}

// readStatus ends a quiet point. It takes in the failures, and the jobs that `status --json` lists for the first time.
func (r *report) readStatus(status string, reconcileDue bool) error {
	var listed struct {
		Jobs     []struct{ ID, Kind, Cause, Outcome string }
		Failures int
	}
	if err := json.Unmarshal([]byte(status), &listed); err != nil {
		return fmt.Errorf("status --json: %w", err)
	}
	r.violation(stillFailing, listed.Failures)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.quietPoints++
	before, fresh := r.lastJob, 0
	var pass, doubt bool
	for _, job := range listed.Jobs {
		number, err := strconv.Atoi(job.ID)
		if err != nil {
			return fmt.Errorf("a job's id: %w", err)
		}
		if number <= before {
			continue
		}
		fresh++
		r.lastJob = max(r.lastJob, number)
		r.jobs[job.Kind]++
		switch {
		case job.Kind == "reconcile":
			r.reconciles[job.Cause]++
			pass, doubt = true, doubt || !reconcileDue
		// Where there are several servers, even a single table is a shard, and this job is its reconcile.
		case job.Kind == "shards" && !strings.Contains(job.Cause, spareShard):
			r.reconciles[job.Cause]++
			pass, doubt = true, doubt || !reconcileDue && !strings.Contains(job.Cause, "while it was down")
		case strings.Contains(job.Outcome, "reconciled"):
			r.reconciles[job.Kind+" "+job.Outcome]++
			pass = true
		case job.Kind == "rebuild" || job.Kind == "replay":
			pass = true
		}
	}
	// Status keeps only the latest jobs, and one that it dropped may have been a reconcile.
	if dropped := r.lastJob - before - fresh; dropped > 0 {
		r.jobs["no longer listed"] += dropped
		pass, doubt = true, true
	}
	if pass {
		r.roundsWithPass++
	}
	if doubt {
		r.roundsInDoubt++
	}
	return nil
}

func (r *report) rounds() int { return max(0, r.quietPoints-1) }

// verdict is nil for a finished run that found nothing, and could have.
func (r *report) verdict() error {
	switch {
	case r.failed():
		return fmt.Errorf("%d violations", total(r.violations))
	case r.indexWrites.Load() == 0:
		return errors.New("the taps saw no write")
	case r.spreads && r.delegateAnswers.Load() == 0:
		return errors.New("the leader never handed a server to a delegate")
	case 2*r.roundsInDoubt > r.rounds():
		return fmt.Errorf("%d of %d rounds had a reconcile that no DDL or outage called for, so losses may be hidden", r.roundsInDoubt, r.rounds())
	}
	return nil
}

// String is for after the run.
func (r *report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "seed %d, %s\n", r.seed, time.Since(r.began).Round(time.Second))
	tabulate(&b, "faults", r.faults)
	fmt.Fprintf(&b, "faults that hit a delegate: %d\n", r.delegatesHit.Load())
	fmt.Fprintf(&b, "late bulk requests that a newer write had overtaken: %d\n", r.overtakenBulks.Load())
	fmt.Fprintf(&b, "writes: %d row changes committed\n", r.writes.Load())
	fmt.Fprintf(&b, "observations: %d index writes, %d reads through the alias, %d documents compared at %d quiet points\n",
		r.indexWrites.Load(), r.aliasReads.Load(), r.comparedRows, r.quietPoints)
	fmt.Fprintf(&b, "reads that stepped back across an alias swap: %d\n", r.swapSteps.Load())
	fmt.Fprintf(&b, "rounds: %d, of which %d had a rebuild, replay or reconcile, and %d a reconcile that no DDL or outage called for\n",
		r.rounds(), r.roundsWithPass, r.roundsInDoubt)
	tabulate(&b, "jobs", r.jobs)
	tabulate(&b, "reconciles", r.reconciles)
	tabulate(&b, "violations", r.violations)
	for _, sample := range r.samples {
		fmt.Fprintf(&b, "  %s\n", sample)
	}
	if r.logs != "" {
		fmt.Fprintf(&b, "logs: %s\n", r.logs)
	}
	return b.String()
}

func total[K comparable](counts map[K]int) (sum int) {
	for _, n := range counts {
		sum += n
	}
	return sum
}

func tabulate[K ~string](b *strings.Builder, title string, counts map[K]int) {
	fmt.Fprintf(b, "%s: %d\n", title, total(counts))
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(b, "%6d  %s\n", counts[key], key)
	}
}
