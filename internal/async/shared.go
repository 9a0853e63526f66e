package async

import (
	"context"
	"sync"
)

// Shared lets concurrent callers with one key share one run of a task. Unlike
// singleflight, a caller never joins a run that began before its call, so the
// result covers all that happened until then. Its zero value is ready for use.
type Shared[K comparable] struct {
	mu sync.Mutex
	// newest is the last run of each key that has not ended.
	newest map[K]*sharedRun
}

type sharedRun struct {
	started bool
	callers int
	cancel  context.CancelFunc
	done    chan struct{}
	err     error
}

// Do returns the result of a run of task. The run is cancelled once all its callers have left.
func (s *Shared[K]) Do(ctx context.Context, key K, task func(context.Context) error) error {
	run := s.join(ctx, key, task)
	err := Await(ctx, run.done)
	s.mu.Lock()
	run.callers--
	last, started := run.callers == 0, run.started
	s.mu.Unlock()
	if last {
		run.cancel()
	}
	if err == nil {
		return run.err
	}
	if last && started {
		<-run.done // so that the task can tidy up before the program ends
	}
	return err
}

func (s *Shared[K]) join(ctx context.Context, key K, task func(context.Context) error) *sharedRun {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous := s.newest[key]
	if previous != nil && !previous.started && previous.callers > 0 {
		previous.callers++
		return previous
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	run := &sharedRun{callers: 1, cancel: cancel, done: make(chan struct{})}
	if s.newest == nil {
		s.newest = map[K]*sharedRun{}
	}
	s.newest[key] = run
	go func() {
		defer close(run.done)
		if previous != nil {
			<-previous.done
		}
		s.mu.Lock()
		run.started = true
		wanted := run.callers > 0
		s.mu.Unlock()
		if wanted {
			run.err = task(ctx)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.newest[key] == run {
			delete(s.newest, key)
		}
	}()
	return run
}
