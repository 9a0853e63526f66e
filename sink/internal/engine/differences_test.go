package engine

import (
	"testing"
	"time"
)

func TestAReplicaThatLacksOnlyLaterRefreshesIsNotWaitedFor(t *testing.T) {
	for name, c := range map[string]struct {
		lag   time.Duration
		lacks bool
	}{
		"it has not been told yet":   {0, true},
		"it was told a second later": {59 * time.Second, true},
		"it lacks a recent one":      {time.Second, false},
	} {
		if got := mayLackRefresh(c.lag, time.Minute); got != c.lacks {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
