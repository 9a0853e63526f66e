// Package async holds the waits that several packages need. Each ends with its context.
package async

import (
	"context"
	"sync"
	"time"
)

// Sleep returns after d.
func Sleep(ctx context.Context, d time.Duration) error { return SleepUnless(ctx, d, nil) }

// SleepUnless returns after d, or sooner if wake is ready.
func SleepUnless(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-wake:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Await returns once it has received from done.
func Await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Notify wakes the reader of a channel with room for one, without blocking.
func Notify(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// Broadcast wakes everyone who is waiting at the time. Its zero value is ready for use.
type Broadcast struct {
	mu      sync.Mutex
	waiting chan struct{}
}

// Next returns a channel that the next Send closes.
func (b *Broadcast) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = make(chan struct{})
	}
	return b.waiting
}

// Send closes the channels that Next has returned.
func (b *Broadcast) Send() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting != nil {
		close(b.waiting)
		b.waiting = nil
	}
}

// Linger returns a context that ends some time after ctx does.
func Linger(ctx context.Context, by time.Duration) (context.Context, context.CancelFunc) {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return lingering, func() {
		stop()
		cancel()
	}
}

// Each works on all items at once, and returns when all are done.
func Each[T any](items []T, work func(i int, item T)) {
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { work(i, item) })
	}
	running.Wait()
}
