package conn

import (
	"context"
	"database/sql"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/async"
)

const (
	// DefaultConnections is the size of a Limit that is given none.
	DefaultConnections = 16
	// MinConnections leaves one for queries.
	MinConnections = maxDumps + 2
	// maxDumps is one for the feed, and one that all other readers of the binlog share.
	maxDumps = 2
)

// slots is a semaphore that serves its waiters in turn.
type slots chan struct{}

func (s slots) take(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s slots) free() { <-s }

// takeAll holds one of each until release is called.
func takeAll(ctx context.Context, all ...slots) (release func(), _ error) {
	held := 0
	release = func() {
		for _, s := range all[:held] {
			s.free()
		}
	}
	for ; held < len(all); held++ {
		if err := all[held].take(ctx); err != nil {
			release()
			return nil, err
		}
	}
	return release, nil
}

// Limit caps the connections of all the Servers that share it. Queries, dumps
// and the connection that ends abandoned ones have separate shares, so none
// waits for another. No caller may start a query while it is inside one.
type Limit struct {
	// open counts the connections for queries, and busy those that are not idle.
	// Long queries also take from long, which leaves a connection for short ones.
	open, busy, long slots
	// Plans take turns at most of long. The rest is for when those are all stuck.
	Plans            *async.Turns
	dumps, sideDumps slots
	killer           slots
	// awaitingDump counts those who wait for sideDumps.
	awaitingDump atomic.Int32
	log          *slog.Logger

	mu    sync.Mutex
	pools map[*sql.DB]bool
}

// NewLimit returns a Limit of so many connections, at least MinConnections.
func NewLimit(connections int, readsBinlog bool, log *slog.Logger) *Limit {
	queries := connections - 1
	if readsBinlog {
		queries -= maxDumps
	}
	long := max(1, queries-1)
	return &Limit{
		open: make(slots, queries), busy: make(slots, queries), long: make(slots, long), Plans: async.NewTurns(max(1, long*3/4)),
		dumps: make(slots, maxDumps), sideDumps: make(slots, maxDumps-1), killer: make(slots, 1),
		log: log, pools: map[*sql.DB]bool{},
	}
}

func (l *Limit) add(pool *sql.DB) {
	l.mu.Lock()
	defer l.mu.Unlock()
	pool.SetMaxIdleConns(cap(l.open))
	l.pools[pool] = true
}

func (l *Limit) remove(pool *sql.DB) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.pools, pool)
}

// makeRoom takes from open. The caller counts as busy, so if there is no room,
// some connection is idle or about to close.
func (l *Limit) makeRoom(ctx context.Context) error {
	for {
		select {
		case l.open <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(5 * time.Millisecond):
			l.closeIdle()
		}
	}
}

func (l *Limit) closeIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for pool := range l.pools {
		pool.SetMaxIdleConns(0)
		pool.SetMaxIdleConns(cap(l.open))
	}
}

type feedKey struct{}

// AsFeed lets the dumps made under ctx use the place that is kept for the feed,
// which must never wait for a replay.
func AsFeed(ctx context.Context) context.Context { return context.WithValue(ctx, feedKey{}, true) }

// ReserveDump waits until there is room for a connection that reads the binlog.
func (s *Server) ReserveDump(ctx context.Context) (release func(), _ error) {
	if ctx.Value(feedKey{}) != nil {
		return takeAll(ctx, s.Limit.dumps)
	}
	s.Limit.awaitingDump.Add(1)
	defer s.Limit.awaitingDump.Add(-1)
	return takeAll(ctx, s.Limit.sideDumps, s.Limit.dumps)
}

// DumpIsAwaited reports whether a reader other than the feed is waiting in ReserveDump.
func (s *Server) DumpIsAwaited() bool { return s.Limit.awaitingDump.Load() > 0 }
