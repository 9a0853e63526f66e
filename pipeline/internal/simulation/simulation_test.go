package simulation

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

var (
	seedCount = flag.Uint64("seeds", 300, "how many seeds to simulate")
	onlySeed  = flag.Uint64("seed", 0, "simulate just this seed, and log what the processes do")
)

const (
	rowCount = 24
	// patience is how long a pipeline with no faults may take over anything.
	patience = 3 * time.Minute
)

// onFakeClock runs a test in a world of its own.
func onFakeClock(t *testing.T, seed uint64, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC))) // epochs count from 2025
		w := newWorld(t, seed)
		defer w.shutDown()
		test(w)
	})
}

func TestSimulation(t *testing.T) {
	first, last := uint64(1), *seedCount
	if *onlySeed != 0 {
		first, last = *onlySeed, *onlySeed
	}
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			onFakeClock(t, seed, func(w *world) {
				w.verbose = *onlySeed != 0
				(&scenario{world: w, dice: rand.New(rand.NewPCG(seed, 0))}).run()
			})
		})
	}
}

// scenario is the writer, the operator and the bad luck of one seed.
type scenario struct {
	*world
	dice   *rand.Rand
	client *process
	ctx    context.Context
	// askers are the operator's commands in flight.
	askers sync.WaitGroup
	flaws  bool
	// upset is set once a leader may have been absent, and abandoned once a job was cancelled.
	upset, abandoned bool
}

// An action runs under the world's lock.
type action struct {
	name string
	do   func(*scenario)
}

var writes = []action{
	{"write", (*scenario).write},
	{"rename", func(s *scenario) { s.renameBrand(s.dice.IntN(3), s.hidden()) }},
	{"cascade", (*scenario).cascade},
	{"touch", (*scenario).touch},
	{"write a joined row", func(s *scenario) { s.putJoined(s.someID(), s.newRow(), s.hidden()) }},
	{"graze", func(s *scenario) { s.graze(s.someID(), s.hidden()) }},
	{"write and undo", func(s *scenario) {
		id := s.someID()
		s.putJoined(id, s.newRow(), s.hidden())
		s.after(s.within(time.Second), func() { s.undo(id, 0) })
	}},
	{"statement", func(s *scenario) {
		s.scramble()
		s.commit(commit{stale: model.Stale{ReconcileReason: "a statement"}}, s.hidden())
	}},
}

// some keeps a few actions. With all of them in every run, the reconcile that
// one fault causes would hide what another has lost.
func (s *scenario) some(actions []action, share float64) []action {
	return slices.DeleteFunc(slices.Clone(actions), func(action) bool { return s.dice.Float64() > share })
}

func (s *scenario) run() {
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithCancel(context.Background())
	defer s.askers.Wait()
	defer cancel()
	s.locked(s.setUp)
	writes, faults := append(s.some(writes, 0.4), writes[0], writes[0]), s.some(faults, 0.2)
	if s.table.several() {
		faults = append(faults, s.some(serverFaults, 0.6)...)
	}
	if s.tuning.LaneCapacity > 0 { // most other faults would end the term before a queue has overflowed
		stall := action{"stall", (*scenario).stall}
		faults = append(s.some(append(faults, action{"kill", (*scenario).crash}), 0.25), stall, stall, stall)
	}
	for range 60 {
		time.Sleep(s.within([]time.Duration{20 * time.Millisecond, 500 * time.Millisecond}[s.dice.IntN(2)]))
		s.locked(func() {
			switch roll := s.dice.IntN(10); {
			case roll < 2 && len(faults) > 0:
				fault := faults[s.dice.IntN(len(faults))]
				s.note("%s", fault.name)
				fault.do(s)
			case roll < 4:
				only := []string{"", s.someAlias()}[s.dice.IntN(2)]
				s.askers.Go(func() { _ = s.waitFor(s.ctx, s.client, only) }) // it may be refused; success is what is checked
			default:
				writes[s.dice.IntN(len(writes))].do(s)
			}
		})
	}
	s.calmDown()
	cancel()
	s.askers.Wait()
	s.converge()
}

func (s *scenario) setUp() {
	s.useKafka, s.flaws, s.table.byTime = s.dice.IntN(2) == 0, s.dice.IntN(3) == 0, s.dice.IntN(4) > 0
	s.flakiness = []float64{0, 0.02, 0.1}[s.dice.IntN(3)]
	s.table.lookupsFail = s.dice.IntN(10) == 0
	s.tuning.Lanes = 1 + s.dice.IntN(3)
	s.tuning.MaxRowsPerSecond = []int{0, 0, 15}[s.dice.IntN(3)]
	s.tuning.MaxFailures = []int{1000, 1000, 2}[s.dice.IntN(3)]
	s.tuning.KeepPrevious = []time.Duration{time.Hour, 2 * time.Second}[s.dice.IntN(2)]
	s.tuning.ScanByTime = s.noise.IntN(2) == 0
	if s.noise.IntN(4) == 0 {
		s.tuning.Lanes *= 4 // enough for several ranges
	}
	if s.noise.IntN(3) == 0 {
		s.tuning.VerifyEvery = 4 * time.Second // this audit only reports, so it covers for nothing
	}
	if s.dice.IntN(2) == 0 {
		second := definition()
		second.Routing = []string{"", "Brand"}[s.dice.IntN(2)]
		s.definitions[secondAlias] = second
		s.tuning.LaneCapacity = s.dice.IntN(3) // 1 and 2 overflow
	}
	if s.dice.IntN(3) == 0 {
		s.table.servers = twoServers
	}
	s.note("kafka %v, flakiness %v, servers %q, indexes %d, routing %q, %+v", s.useKafka, s.flakiness, s.table.servers, len(s.definitions), s.definitions[secondAlias].Routing, s.tuning)
	for i := range rowCount {
		s.table.set(fmt.Sprintf("%02d", i), s.newRow())
	}
	s.commit(commit{stale: model.Stale{IDs: s.table.ids()}}, 0)
	s.client = s.connect("client")
	for range 1 + s.dice.IntN(3) {
		s.start()
	}
}

// calmDown lets the faults that are under way run out.
func (s *scenario) calmDown() {
	time.Sleep(max(2*lease, longestStall))
	s.locked(func() { s.flakiness = 0; s.note("the faults are over") })
}

// converge does only what an error tells the operator to do, then compares.
func (s *scenario) converge() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for {
		err := s.finishJobs(ctx)
		if err == nil {
			err = s.wait(ctx, s.client)
		}
		var state model.State
		s.locked(func() { state = s.store.state })
		remedy := model.Request{Action: model.AskJob}
		switch {
		case ctx.Err() != nil:
			s.locked(func() {
				s.violate("the pipeline hangs, with these jobs and requests:\n%+v\n%+v", unfinished(state), s.store.inbox)
			})
			return
		case err == nil && len(unfinished(state)) > 0:
			continue
		case err == nil:
			s.locked(s.checkEnd)
			return
		case errors.Is(err, model.ErrPaused):
			s.locked(s.fixRows)
			remedy.Kind = model.JobRetry
		case s.abandoned && strings.Contains(err.Error(), "--repair"):
			remedy.Kind = model.JobRepair
		default:
			s.locked(func() { s.violate("the last wait failed: %v", err) })
			return
		}
		for alias := range s.definitions {
			if strings.Contains(err.Error(), alias+"-") {
				remedy.Alias = alias
			}
		}
		_, err = s.client.node.Ask(ctx, remedy)
		s.locked(func() { s.note("asked to %s %s: %v", remedy.Kind, remedy.Alias, err) })
	}
}

// unfinished returns the open jobs, but not those that a paused generation is owed.
func unfinished(state model.State) []model.Job {
	return slices.DeleteFunc(slices.Clone(state.Jobs), func(job model.Job) bool {
		paused := func(g model.Generation) bool { return g.Index() == job.Generation && g.Paused != "" }
		return !job.Ended.IsZero() || slices.ContainsFunc(state.Generations, paused)
	})
}

// finishJobs resumes the paused jobs and waits for all that can run.
func (s *scenario) finishJobs(ctx context.Context) error {
	for {
		var jobs []model.Job
		var pausing bool
		s.locked(func() {
			jobs = unfinished(s.store.state)
			pausing = slices.ContainsFunc(s.store.inbox.Requests, func(r model.Request) bool { return r.Action == model.AskPause && r.Reply == nil })
		})
		if len(jobs) == 0 && !pausing {
			return nil
		}
		for _, job := range jobs {
			if job.State == model.JobPaused {
				err := s.client.node.Control(ctx, model.AskResume, job.ID)
				s.locked(func() { s.note("resumed job %s: %v", job.ID, err) })
			}
		}
		if err := sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
}

func (s *scenario) checkEnd() {
	for alias := range s.definitions {
		s.checkEqual(s.cluster.aliased[alias])
	}
	for _, job := range s.store.state.Jobs {
		if (job.Kind == model.JobRepair || job.Kind == model.JobVerify) && s.damage == 0 && !s.abandoned {
			s.checkNoAlarm(job.Report)
		}
	}
}

func (s *scenario) checkNoAlarm(report model.Report) {
	for _, sample := range report.Samples {
		if !slices.ContainsFunc(s.table.history[sample.ID], func(r row) bool { return r.Flaw != sound }) {
			s.violate("a comparison raised a false alarm: %+v", sample)
		}
	}
}

func (s *scenario) within(limit time.Duration) time.Duration {
	return time.Duration(s.dice.Int64N(int64(limit)))
}

// hidden is how long a commit is in the feed before reads see it.
func (s *scenario) hidden() time.Duration {
	if s.dice.IntN(15) == 0 {
		return s.within(2 * time.Second)
	}
	return s.within(30 * time.Millisecond)
}

func (s *scenario) someAlias() string {
	return slices.Sorted(maps.Keys(s.definitions))[s.dice.IntN(len(s.definitions))]
}

func (s *scenario) someID() string { return fmt.Sprintf("%02d", s.dice.IntN(rowCount)) }

func (s *scenario) someTime() string {
	now := time.Now()
	return []string{stamp(now), stamp(now), stamp(now.Add(-time.Hour)), stamp(now.Add(time.Hour)), "0000-00-00 00:00:00", ""}[s.dice.IntN(6)]
}

func (s *scenario) newRow() row {
	r := row{exists: s.dice.IntN(4) > 0, Brand: s.dice.IntN(3), Tag: 1 + s.dice.IntN(3), updatedAt: s.someTime()}
	if s.flaws && s.dice.IntN(5) == 0 {
		r.Flaw = flaw(s.dice.IntN(int(flawCount)))
	}
	return r
}

func (s *scenario) write() { s.put(s.someID(), s.newRow(), s.hidden()) }

func (s *scenario) touch() { s.retime(s.someID(), s.someTime(), s.hidden()) }

// retime changes only a row's updated_at.
func (w *world) retime(id, updatedAt string, hiddenFor time.Duration) {
	r := w.table.latest(id)
	r.since, r.updatedAt = len(w.table.log)+1, updatedAt
	w.table.history[id] = append(w.table.history[id], r)
	w.commit(commit{touched: []string{id}}, hiddenFor)
}

func (s *scenario) cascade() {
	tag := 1 + s.dice.IntN(3)
	for _, id := range s.table.ids() {
		if r := s.table.latest(id); r.exists && r.Tag == tag {
			r.Tag = 0
			s.table.set(id, r)
		}
	}
	s.commit(commit{stale: model.Stale{KeySearch: []model.KeySearch{{Field: []string{"Tag"}, Values: []string{strconv.Itoa(tag)}}}}}, s.hidden())
}

// scramble changes rows without naming them in the log.
func (s *scenario) scramble() {
	for _, i := range s.dice.Perm(rowCount)[:4] {
		s.table.set(fmt.Sprintf("%02d", i), s.newRow())
	}
}

func (s *scenario) fixRows() {
	for _, id := range s.table.ids() {
		if r := s.table.latest(id); r.Flaw != sound {
			r.Flaw = sound
			s.put(id, r, 0)
		}
	}
}
