package pacing

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/async"
)

const (
	servedIndex = "products-000001"
	lanes       = 4
	batchTime   = 30 * time.Millisecond
)

// site is a cluster with users, and a job that always has work for every lane, on a fake clock.
type site struct {
	*Pacer
	t *testing.T

	mu sync.Mutex
	conditions
	underWay, requests int
	// busy sums the times of the batches.
	busy        time.Duration
	searchCount int64
}

// conditions are what a test changes as it goes.
type conditions struct {
	unserved, noJob, writing, searching bool
	// changesBear and searchesBear are how many batches at once leave those as fast as at rest.
	changesBear, searchesBear int
	// threads, if set, is how many batches the engine takes at once. More share them.
	threads int
	// crowded makes everything slow, whatever the job does.
	crowded bool
	broken  bool
}

func onSite(t *testing.T, c conditions, test func(*site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		s := &site{Pacer: New(lanes), t: t, conditions: c}
		running.Go(func() { _ = s.Run(ctx, s, s.servedIndexes, slog.New(slog.DiscardHandler)) })
		running.Go(func() { s.use(ctx) })
		for range lanes {
			running.Go(func() { s.work(ctx) })
		}
		test(s)
	})
}

func (s *site) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *site) now() (c conditions) {
	s.locked(func() { c = s.conditions })
	return c
}

func (s *site) servedIndexes() []string {
	if s.now().unserved {
		return nil
	}
	return []string{servedIndex}
}

func (s *site) wait(bearable int) (d time.Duration) {
	s.locked(func() {
		d = 5 * time.Millisecond
		if s.underWay > bearable || s.crowded {
			d *= 4
		}
	})
	return d
}

func (s *site) use(ctx context.Context) {
	for async.Sleep(ctx, 47*time.Millisecond) == nil {
		c := s.now()
		if c.writing {
			s.NoteLive(servedIndex, 1, s.wait(c.changesBear))
		}
		if c.searching {
			s.locked(func() { s.searchCount++ })
		}
	}
}

func (s *site) work(ctx context.Context) {
	for ctx.Err() == nil {
		if s.now().noJob {
			time.Sleep(batchTime)
			continue
		}
		end, err := s.Take(ctx)
		if err != nil {
			return
		}
		took := batchTime
		s.locked(func() {
			s.underWay++
			if s.threads > 0 && s.underWay > s.threads {
				took = batchTime * time.Duration(s.underWay) / time.Duration(s.threads)
			}
		})
		time.Sleep(took)
		s.locked(func() { s.underWay, s.busy = s.underWay-1, s.busy+took })
		end()
	}
}

func (s *site) CountSearches(context.Context, []string) (count int64, err error) {
	s.locked(func() { s.requests, count = s.requests+1, s.searchCount })
	if s.now().broken {
		return 0, errors.New("no such API")
	}
	return count, nil
}

func (s *site) Probe(ctx context.Context, _ string) error {
	s.locked(func() { s.requests++ })
	if s.now().broken {
		return errors.New("no such API")
	}
	return async.Sleep(ctx, s.wait(s.now().searchesBear))
}

// wantUnderWay lets time pass, and checks the mean number of batches under way in it.
func (s *site) wantUnderWay(during time.Duration, least, most float64) {
	s.t.Helper()
	s.locked(func() { s.busy = 0 })
	time.Sleep(during)
	var mean float64
	s.locked(func() { mean = s.busy.Seconds() / during.Seconds() })
	if mean < least || mean > most {
		s.t.Errorf("%.2f batches were under way for %s, want %g to %g", mean, during, least, most)
	}
}

func (s *site) wantNoRequests() {
	s.t.Helper()
	s.locked(func() {
		if s.requests > 0 {
			s.t.Errorf("the cluster got %d requests", s.requests)
		}
	})
}

func TestJobWithNoUsersIsNotHeldBack(t *testing.T) {
	onSite(t, conditions{}, func(s *site) {
		s.wantUnderWay(3*time.Minute, 3.99, 4)
		if s.HasUsers() || s.HeldBack() {
			t.Error("the job is said to be held back")
		}
	})
}

func TestFirstUserMeetsABoundedQueue(t *testing.T) {
	for name, c := range map[string]struct {
		conditions
		want int
	}{
		"beside a served index": {conditions{noJob: true}, 2 * lanes},
		"in a first load":       {conditions{noJob: true, unserved: true}, 10 * lanes},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, c.conditions, func(s *site) {
				time.Sleep(time.Minute)
				underWay := 0
				for range 10 * lanes {
					turn := s.Ask()
					defer turn.End()
					if begun(turn) {
						underWay++
					}
				}
				if underWay != c.want {
					t.Errorf("%d batches are under way, want %d", underWay, c.want)
				}
			})
		})
	}
}

func TestFirstLoadIsNotHeldBackByItsOwnChanges(t *testing.T) {
	onSite(t, conditions{unserved: true, writing: true, searching: true}, func(s *site) {
		s.wantUnderWay(time.Minute, 3.99, 4)
		s.wantNoRequests()
	})
}

func TestClusterIsAskedNothingWithoutAJob(t *testing.T) {
	onSite(t, conditions{noJob: true, writing: true, searching: true}, func(s *site) {
		time.Sleep(time.Minute)
		s.wantNoRequests()
	})
}

func TestJobThatNobodyFeelsGetsEveryLane(t *testing.T) {
	onSite(t, conditions{writing: true, searching: true, changesBear: lanes, searchesBear: lanes}, func(s *site) {
		time.Sleep(10 * time.Second)
		s.wantUnderWay(5*time.Minute, 3.9, 4)
	})
}

func TestJobKeepsToWhatUsersBear(t *testing.T) {
	for name, c := range map[string]conditions{
		"changes":                  {writing: true, changesBear: 1, searchesBear: lanes},
		"searches with no changes": {searching: true, searchesBear: 1},
		"a queue of writes that only the job meets": {writing: true, changesBear: lanes, searchesBear: lanes, threads: 1},
		"changes with no statistics":                {writing: true, changesBear: 1, broken: true},
		"the searches beside changes":               {writing: true, searching: true, changesBear: lanes, searchesBear: 1},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, c, func(s *site) {
				time.Sleep(time.Second / 2)
				s.wantUnderWay(time.Second, 0.9, 1.1)
				time.Sleep(90 * time.Second)
				// A second batch is tried about once a minute.
				s.wantUnderWay(3*time.Minute, 0.97, 1.03)
				if !s.HeldBack() {
					t.Error("the job is not said to be held back")
				}
			})
		})
	}
}

func TestJobRecoversFromASlownessThatIsNotItsDoing(t *testing.T) {
	onSite(t, conditions{writing: true, changesBear: lanes, searchesBear: lanes}, func(s *site) {
		time.Sleep(10 * time.Second)
		s.locked(func() { s.crowded = true })
		time.Sleep(11 * time.Second)
		s.wantUnderWay(3*time.Second, 0.11, 0.14)
		time.Sleep(20 * time.Second)
		s.wantUnderWay(30*time.Second, 3.9, 4)
	})
}

func TestRestThatMergesSlowedIsCorrected(t *testing.T) {
	onSite(t, conditions{writing: true, changesBear: 1, searchesBear: 1, crowded: true}, func(s *site) {
		for s.turns.allowsAny() {
			time.Sleep(probeInterval)
		}
		for !s.turns.allowsAny() {
			time.Sleep(time.Millisecond)
		}
		s.locked(func() { s.crowded = false })
		s.wantUnderWay(50*time.Second, 0.95, 1.2)
	})
}

func (ts *turns) allowsAny() bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return ts.window > 0
}

func TestJobThatAlwaysHurtsStillEnds(t *testing.T) {
	c, sum := newController(lanes), window(0)
	c.meetUsers()
	const steps = 1000
	for range steps {
		sum += c.allowed()
		wait := time.Second
		if c.allowed() == 0 {
			wait = time.Millisecond
		}
		c.step(waits{searches: wait}, true)
	}
	if mean := sum / steps; mean < 0.1 || mean > leastWindow {
		t.Errorf("the mean window is %g, want just under %g", mean, leastWindow)
	}
}

func TestJobIsFreeOnceTheUsersHaveGone(t *testing.T) {
	onSite(t, conditions{searching: true, searchesBear: 1}, func(s *site) {
		time.Sleep(time.Minute)
		s.locked(func() { s.searching = false })
		time.Sleep(usersExpected + 3*step)
		s.wantUnderWay(3*time.Minute, 3.99, 4)
	})
}

func begun(turn *Turn) bool {
	synctest.Wait()
	select {
	case <-turn.Ready():
		return true
	default:
		return false
	}
}

func TestTurnsGoInOrderAndPassOneThatIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ts := turns{window: 1}
		stuck, withdrawn, second, third := ts.ask(), ts.ask(), ts.ask(), ts.ask()
		withdrawn.End()
		if !begun(stuck) || begun(second) {
			t.Fatal("the first turn, and no other, should have begun")
		}
		time.Sleep(TurnPatience)
		if !begun(second) || begun(withdrawn) {
			t.Fatal("the second turn should have passed the stuck one")
		}
		stuck.End()
		if begun(third) {
			t.Fatal("the stuck turn has made room twice")
		}
		second.End()
		if !begun(third) {
			t.Fatal("the third turn should have begun")
		}
		third.End()
	})
}

func TestEndOfATermReleasesRestingJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{Pacer: New(lanes), t: t}
		s.turns.resize(0)
		turn := s.Ask()
		defer turn.End()
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := s.Run(ctx, s, s.servedIndexes, slog.New(slog.DiscardHandler)); !errors.Is(err, context.Canceled) || !begun(turn) {
			t.Errorf("Run ended with %v, and the turn's having begun is %t", err, begun(turn))
		}
	})
}
