package watermark

// Ledger decides which position is confirmed when work is handed out in order
// and acknowledged in any order. The zero value is empty and ready. It is not
// safe for concurrent use.
type Ledger[P any] struct {
	entries []ledgerEntry[P]
	first   Ticket // of entries[0]
}

// Ticket names one entry of a Ledger.
type Ticket uint64

type ledgerEntry[P any] struct {
	position     P
	acknowledged bool
}

// Add records work that ends at position.
func (l *Ledger[P]) Add(position P) Ticket {
	l.entries = append(l.entries, ledgerEntry[P]{position: position})
	return l.first + Ticket(len(l.entries)-1)
}

// Acknowledge marks the ticket's work as durable. It returns, in order, the
// positions that now have nothing unacknowledged at or before them.
func (l *Ledger[P]) Acknowledge(ticket Ticket) []P {
	if ticket < l.first {
		return nil
	}
	l.entries[ticket-l.first].acknowledged = true
	var confirmed []P
	for len(l.entries) > 0 && l.entries[0].acknowledged {
		confirmed = append(confirmed, l.entries[0].position)
		l.entries[0] = ledgerEntry[P]{}
		l.entries = l.entries[1:]
		l.first++
	}
	return confirmed
}

// Len is the number of positions that are not confirmed.
func (l *Ledger[P]) Len() int { return len(l.entries) }

// Oldest returns the earliest position that is not confirmed.
func (l *Ledger[P]) Oldest() (position P, ok bool) {
	if len(l.entries) == 0 {
		return position, false
	}
	return l.entries[0].position, true
}
