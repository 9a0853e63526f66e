package adapt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
)

const (
	// searchPeriod is how long after a timeout the caller is taken to be halving that batch.
	searchPeriod = 10 * time.Second
	// maxGivenUp bounds the ids that are remembered as too slow.
	maxGivenUp = 1000
)

// slowReads makes a document that cannot be read in time cheap to find, so
// that the others in its batches are not kept waiting.
type slowReads struct {
	mu       sync.Mutex
	timedOut time.Time
	// usual is how long the latest successful read took.
	usual   time.Duration
	givenUp map[string]bool
}

// timed reads ids. The halves of a batch that timed out get only a part of the limit, since one
// of each pair will time out again. A single document always gets all of it.
func (s *slowReads) timed(ctx context.Context, limit time.Duration, read reader, ids []string) ([]model.Document, error) {
	s.mu.Lock()
	searching, brief := time.Since(s.timedOut) < searchPeriod, max(limit/10, 3*s.usual)
	s.mu.Unlock()
	limited := ctx
	if searching && len(ids) > 1 && brief < limit {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, brief)
		defer cancel()
	}
	began := time.Now()
	documents, err := read(limited, ids)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w: %w", conn.ErrTooSlow, err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(err, conn.ErrTooSlow) {
		s.timedOut = time.Now()
	} else if err == nil {
		s.usual = time.Since(began)
		if len(ids) == 1 {
			delete(s.givenUp, ids[0])
		}
	}
	return documents, err
}

func (s *slowReads) anyGivenUp(ids []string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.givenUp) > 0 && slices.ContainsFunc(ids, func(id string) bool { return s.givenUp[id] })
}

func (s *slowReads) noteGivenUp(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.givenUp == nil || len(s.givenUp) >= maxGivenUp {
		s.givenUp = map[string]bool{}
	}
	s.givenUp[id] = true
}
