package watermark

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"
)

var someDay = time.Date(2026, time.June, 1, 12, 0, 0, 0, time.UTC)

// forSeeds checks a property for many seeds, and names the first that breaks it.
func forSeeds(t *testing.T, property func(r *rand.Rand)) {
	t.Helper()
	for seed := range uint64(500) {
		property(rand.New(rand.NewPCG(seed, 0)))
		if t.Failed() {
			t.Fatalf("with seed %d", seed)
		}
	}
}

func within(r *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(r.Int64N(int64(limit)))
}

func TestVersionsRiseAcrossEpochsAndLostState(t *testing.T) {
	forSeeds(t, func(r *rand.Rand) {
		var stored Epoch
		var last Version
		clock := someDay
		for range 50 {
			switch r.IntN(4) {
			case 0: // the state is lost, and the clock alone must do
				clock = epochZero.Add(time.Duration(last.Epoch()+1)*epochTick + within(r, time.Hour))
				stored = Epoch(r.Uint64N(uint64(stored) + 1))
			case 1:
				clock = clock.Add(-within(r, time.Hour))
			case 2:
				clock = clock.Add(within(r, time.Second))
			}
			stored = NextEpoch(stored, clock)
			stamper := NewStamper(stored)
			for range 1 + r.IntN(5) {
				version, err := stamper.Next()
				if err != nil || version <= last || version <= stored.First() || version.Epoch() != stored {
					t.Errorf("epoch %d issued %d, %v after %d", stored, version, err, last)
				}
				if !version.IssuedBy(stored) || version.IssuedBy(stored-1) || (version + 1).IssuedBy(stored) {
					t.Errorf("version %d of epoch %d is not told from foreign ones", version, stored)
				}
				last = version
			}
		}
	})
}

func TestRestoredStateAheadOfTheClockRepeatsNoEpoch(t *testing.T) {
	forSeeds(t, func(r *rand.Rand) {
		backups := []Epoch{NextEpoch(0, someDay.Add(time.Hour+within(r, time.Hour)))}
		used, clock := map[Epoch]bool{}, someDay
		for range 30 {
			clock = clock.Add(epochTick + within(r, 10*time.Second))
			stored := backups[r.IntN(len(backups))]
			epoch := NextEpoch(stored, clock)
			if used[epoch] || epoch <= stored {
				t.Errorf("epoch %d, after %d, is not new", epoch, stored)
			}
			used[epoch], backups = true, append(backups, epoch)
		}
	})
}

func TestClockBeforeTheFirstEpoch(t *testing.T) {
	if epoch := NextEpoch(0, time.Unix(0, 0)); epoch != 1 {
		t.Errorf("got epoch %d, want 1", epoch)
	}
}

func TestEpochIsSpentBeforeItReachesTheNext(t *testing.T) {
	stamper := NewStamper(MaxEpoch)
	stamper.issued.Store(1<<counterBits - 2*stride)
	if last, err := stamper.Next(); err != nil || last.Epoch() != MaxEpoch || last > 9.2e18 {
		t.Errorf("the last version is %d, %v", last, err)
	}
	for range 2 {
		if version, err := stamper.Next(); !errors.Is(err, ErrEpochSpent) {
			t.Errorf("got %d, %v from a spent epoch", version, err)
		}
	}
}
