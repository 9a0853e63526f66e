package tail

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/watermark"
)

// All readers of the past share one connection. One that has had it for turnLength gives it up as soon
// as another asks, even while it waits for its index or is inside a transaction, and queues for it again.
const (
	turnLength = time.Second
	// turnCheckInterval is how often a reader that waits for its index looks for others.
	turnCheckInterval = 100 * time.Millisecond
)

var (
	// errReached ends a stream that has read as far as it meant to.
	errReached  = errors.New("reached the end")
	errTurnOver = errors.New("another reader needs the connection")
)

// place identifies an event. Coordinates alone do not: the events of a compressed transaction all have the same.
type place struct {
	at watermark.Coordinates
	// count is how many events of transactions have had those coordinates.
	count int
}

func (p place) next(e *binlog.Event) place {
	if e.At != p.at {
		p = place{at: e.At}
	}
	// The others depend on where and when a stream began.
	if e.Kind != binlog.FileStart && e.Kind != binlog.EarlierGTIDs && e.Kind != binlog.Between {
		p.count++
	}
	return p
}

func (p place) after(other place) bool {
	return other.at.Before(p.at) || p.at == other.at && p.count > other.count
}

// pastReader gives a reader each event up to head once, over as many turns as that takes.
type pastReader struct {
	*reader
	head  watermark.Coordinates
	visit func(model.Changes) error

	// handled is the last event that the reader was given.
	handled  place
	turnEnds time.Time
	// visiting brings the result of the visit that is under way, or is nil.
	visiting chan error
}

func (p *pastReader) run(ctx context.Context) error {
	for {
		err := p.takeTurn(ctx)
		if p.visiting != nil {
			visited := <-p.visiting
			p.visiting = nil
			if visited != nil {
				return visited
			}
		}
		if errors.Is(err, errReached) {
			return p.visit(p.take())
		} else if !errors.Is(err, errTurnOver) {
			return err
		}
	}
}

// takeTurn streams from the last whole transaction, since the log cannot be entered anywhere else.
func (p *pastReader) takeTurn(ctx context.Context) error {
	var current place
	var began time.Time
	advancing := false
	return binlog.Stream(ctx, p.server, p.start(), func(e *binlog.Event) error {
		if began.IsZero() {
			began = time.Now()
		}
		current = current.next(e)
		if !advancing {
			if p.handled != (place{}) && !current.after(p.handled) {
				return p.checkSameFile(e)
			}
			// Reading a large transaction again must not take most of each turn.
			advancing, p.turnEnds = true, time.Now().Add(max(turnLength, time.Since(began)))
		}
		p.handled = current
		return p.advance(ctx, e)
	})
}

func (p *pastReader) advance(ctx context.Context, e *binlog.Event) error {
	switch err := p.handle(ctx, e); {
	case err != nil:
		return err
	case !p.reached.Before(p.head):
		return errReached
	case p.stale.Size() >= offerAt || p.stale.NeedsReconcile():
		return p.offer()
	case p.turnIsOver():
		return errTurnOver
	}
	return nil
}

// offer visits what has been read. If the turn ends first, the visit goes on without the connection.
func (p *pastReader) offer() error {
	changes, visiting := p.take(), make(chan error, 1)
	go func() { visiting <- p.visit(changes) }()
	check := time.NewTicker(turnCheckInterval)
	defer check.Stop()
	for !p.turnIsOver() {
		select {
		case err := <-visiting:
			return err
		case <-check.C:
		}
	}
	p.visiting = visiting
	return errTurnOver
}

func (p *pastReader) turnIsOver() bool {
	return p.server.DumpIsAwaited() && time.Now().After(p.turnEnds)
}
