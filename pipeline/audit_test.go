package pipeline

import (
	"testing"
	"time"
)

func TestAnAuditsTurnGrowsWithItsAgeUpToALimit(t *testing.T) {
	for pending, want := range map[time.Duration]time.Duration{0: 10 * time.Second, time.Hour: 6 * time.Minute, 24 * time.Hour: 10 * time.Minute} {
		if got := auditTurn(pending); got != want {
			t.Errorf("an audit that is pending for %s gets %s, want %s", pending, got, want)
		}
	}
}
