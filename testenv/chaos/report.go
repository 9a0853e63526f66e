package chaos

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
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
	// hindered is a deadlock or a wait for a lock in the application.
	hindered violation = "application hindered"
	// notRefused is a command that went ahead with another database, or without a server.
	notRefused violation = "not refused"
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
	// laterTermWrites counts the index writes that a promoted or restarted shard took.
	laterTermWrites atomic.Int64
	// brokenByOutages counts the transactions that failed while the run had their server down or read-only.
	transactions, brokenByOutages atomic.Int64
	// swapSteps counts reads that were older in a new generation than just before in the old.
	swapSteps atomic.Int64

	mu                        sync.Mutex
	faults, jobs, reconciles  map[string]int
	violations                map[violation]int
	samples                   []string
	quietPoints, comparedRows int
	lastJob                   int
	roundsWithReconciles      int
	// unmended counts those of the compared generations that had no reconcile or replay in the round.
	generations, unmended int
	// roundTime leaves out the quiet points.
	roundTime, rebuildTime, longestDDL time.Duration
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

func (r *report) noteDDL(took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.longestDDL = max(r.longestDDL, took)
}

// onlySpareShard is the outcome of a catch-up that compared no other shard, as the job for that shard does.
var onlySpareShard = regexp.MustCompile(`^reconciled \S+\.` + spareShard + `, because `)

// outageCauses are in the cause of a reconcile that a server's outage called for.
var outageCauses = regexp.MustCompile(`while it was down|the server changed while`)

// endRound ends a quiet point. It takes in the round's jobs, and the generations that were compared.
func (r *report) endRound(jobs []job, lastJob int, compared []string, reconcileDue bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.quietPoints++
	r.lastJob = lastJob
	r.generations += len(compared)
	doubt := false
	for _, j := range jobs {
		r.jobs[j.Kind]++
		switch {
		// Where there are several servers, even a single table is a shard, and this job is its reconcile.
		case j.Kind == "reconcile", j.Kind == "shards" && !strings.Contains(j.Cause, spareShard):
			r.reconciles[j.Cause]++
			doubt = doubt || !reconcileDue && !outageCauses.MatchString(j.Cause)
		case strings.Contains(j.Outcome, "reconciled") && !onlySpareShard.MatchString(j.Outcome):
			r.reconciles[j.Kind+" "+j.Outcome]++
		case j.Kind == "rebuild" && !j.Ended.IsZero():
			r.rebuildTime += j.Ended.Sub(j.Created)
			continue
		case j.Kind != "replay":
			continue
		}
		compared = slices.DeleteFunc(compared, func(generation string) bool { return generation == j.Generation })
	}
	r.unmended += len(compared)
	if doubt {
		r.roundsWithReconciles++
	}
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
	case 2*r.roundsWithReconciles > r.rounds():
		return fmt.Errorf("%d of %d rounds had a reconcile that no DDL or outage called for, so losses may be hidden", r.roundsWithReconciles, r.rounds())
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
	fmt.Fprintf(&b, "application: %d row changes in %d transactions; %d failed in the run's own outages, %d waited for Tidemark's locks; the longest DDL took %.1f s\n",
		r.writes.Load(), r.transactions.Load(), r.brokenByOutages.Load(), r.violations[hindered], r.longestDDL.Seconds())
	fmt.Fprintf(&b, "observations: %d index writes (%d in a later primary term), %d reads through the alias, %d documents compared at %d quiet points\n",
		r.indexWrites.Load(), r.laterTermWrites.Load(), r.aliasReads.Load(), r.comparedRows, r.quietPoints)
	fmt.Fprintf(&b, "reads that stepped back across an alias swap: %d\n", r.swapSteps.Load())
	fmt.Fprintf(&b, "rounds: %d, of which %d had a reconcile that no DDL or outage called for\n", r.rounds(), r.roundsWithReconciles)
	fmt.Fprintf(&b, "a rebuild was under way for %.0f of their %.0f s\n", r.rebuildTime.Seconds(), r.roundTime.Seconds())
	fmt.Fprintf(&b, "generations compared: %d, of which %d had no reconcile or replay in the round\n", r.generations, r.unmended)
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
