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
		"its lag is unknown":           {0, true},
		"its lag began a second later": {59 * time.Second, true},
		"it lacks a recent one":        {time.Second, false},
	} {
		if got := mayLackRefresh(c.lag, time.Minute); got != c.lacks {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
