package async

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestStuckHoldersLeaveEachPartyOneTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns, stuck, other := NewTurns(2), NewSpare(), NewSpare()
		takes := func(spare Spare) bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := turns.Take(ctx, spare, nil)
			return err == nil
		}
		for i, want := range []bool{true, true, true, false} {
			if got := takes(stuck); got != want {
				t.Errorf("turn %d of the stuck party: got %v, want %v", i+1, got, want)
			}
		}
		if first, second := takes(other), takes(other); !first || second {
			t.Errorf("the other party got a first turn: %v, and a second: %v", first, second)
		}
	})
}

func TestMovingTurnsAreNeverExceeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const parties, each = 20, stuckAfter / 2
		turns, began, done := NewTurns(1), time.Now(), make(chan error)
		for range parties {
			go func() {
				end, err := turns.Take(t.Context(), NewSpare(), nil)
				if err == nil {
					time.Sleep(each)
					end()
				}
				done <- err
			}()
		}
		for range parties {
			if err := <-done; err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(began); took != parties*each {
			t.Errorf("%d turns of %s took %s on the fake clock, so some overlapped", parties, each, took)
		}
	})
}
