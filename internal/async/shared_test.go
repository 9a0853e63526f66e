package async

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallersShareARunThatBeganAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shared Shared[string]
		var callers sync.WaitGroup
		runs := 0
		for range 100 {
			time.Sleep(time.Millisecond)
			called := time.Now()
			callers.Go(func() {
				err := shared.Do(t.Context(), "key", func(context.Context) error {
					runs++
					began := beganAt{time.Now()}
					time.Sleep(time.Second)
					return began
				})
				if began, _ := errors.AsType[beganAt](err); began.Before(called) {
					t.Errorf("a call at %v got the run of %v", called, began.Time)
				}
			})
		}
		callers.Wait()
		if runs != 2 || len(shared.runs.newest) != 0 {
			t.Errorf("%d runs, of which %d are remembered; want 2 and 0", runs, len(shared.runs.newest))
		}
	})
}

type beganAt struct{ time.Time }

func (beganAt) Error() string { return "began" }

func TestARunEndsWithItsLastCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shared Shared[int]
		var callers sync.WaitGroup
		began := time.Now()
		var ended []time.Duration
		for _, patience := range []time.Duration{time.Second, 2 * time.Second, 3 * time.Second} {
			callers.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				err := shared.Do(ctx, 0, func(ctx context.Context) error {
					<-ctx.Done()
					ended = append(ended, time.Since(began))
					return ctx.Err()
				})
				if !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("a caller got %v", err)
				}
			})
			synctest.Wait()
		}
		callers.Wait()
		if len(ended) != 2 || ended[0] != time.Second || ended[1] != 3*time.Second {
			t.Errorf("the runs ended after %v", ended)
		}
	})
}
