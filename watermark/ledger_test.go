package watermark

import (
	"math/rand/v2"
	"testing"
)

func TestLedgerConfirmsJustTheAcknowledgedPrefix(t *testing.T) {
	forSeeds(t, func(r *rand.Rand) {
		var ledger Ledger[int]
		var tickets []Ticket
		acknowledged, confirmed := map[int]bool{}, 0
		for range 200 {
			if len(tickets) == 0 || r.IntN(4) == 0 {
				tickets = append(tickets, ledger.Add(len(tickets)))
				continue
			}
			i := r.IntN(len(tickets)) // perhaps for the second time
			acknowledged[i] = true
			for _, position := range ledger.Acknowledge(tickets[i]) {
				if position != confirmed || !acknowledged[position] {
					t.Errorf("confirmed %d after %d others, with %v acknowledged", position, confirmed, acknowledged)
				}
				confirmed++
			}
			if acknowledged[confirmed] {
				t.Errorf("%d is not confirmed, though nothing before it is open", confirmed)
			}
			open := len(tickets) - confirmed
			if oldest, ok := ledger.Oldest(); ledger.Len() != open || ok != (open > 0) || ok && oldest != confirmed {
				t.Errorf("the oldest of %d is %d, %v; want %d of %d", ledger.Len(), oldest, ok, confirmed, open)
			}
		}
	})
}
