package async

import (
	"context"
	"sync"
)

// Shared lets concurrent callers with one key share one run of a task. Unlike
// singleflight, a caller never joins a run that began before its call, so the
// result covers all that happened until then. Its zero value is ready for use.
type Shared[K comparable] struct{ runs SharedResult[K, struct{}] }

// Do returns the result of a run of task. The run is cancelled once all its callers have left.
func (s *Shared[K]) Do(ctx context.Context, key K, task func(context.Context) error) error {
	_, err := s.runs.Do(ctx, key, func(ctx context.Context) (struct{}, error) { return struct{}{}, task(ctx) })
	return err
}

// SharedResult is Shared for a task with a value, which its callers must not change.
type SharedResult[K comparable, V any] struct {
	mu sync.Mutex
	// newest is the last run of each key that has not ended.
	newest map[K]*sharedRun[V]
}

type sharedRun[V any] struct {
	started bool
	callers int
	cancel  context.CancelFunc
	done    chan struct{}
	value   V
	err     error
}

// Do is Shared.Do with the value.
func (s *SharedResult[K, V]) Do(ctx context.Context, key K, task func(context.Context) (V, error)) (value V, _ error) {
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
		return run.value, run.err
	}
	if last && started {
		<-run.done // so that the task can tidy up before the program ends
	}
	return value, err
}

func (s *SharedResult[K, V]) join(ctx context.Context, key K, task func(context.Context) (V, error)) *sharedRun[V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous := s.newest[key]
	if previous != nil && !previous.started && previous.callers > 0 {
		previous.callers++
		return previous
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	run := &sharedRun[V]{callers: 1, cancel: cancel, done: make(chan struct{})}
	if s.newest == nil {
		s.newest = map[K]*sharedRun[V]{}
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
			run.value, run.err = task(ctx)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.newest[key] == run {
			delete(s.newest, key)
		}
	}()
	return run
}
