package apply

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
)

// A request that gets no answer is reported like a refusal. Once the leader has skipped the index, the
// sink goes on without the answer, and its puts count as late writes. The request is left to run, and
// reported again until it ends. So the index stays blocked, and such requests do not pile up.
const (
	// A request may take answerPatience, and patienceForEach more for each of its events.
	answerPatience  = 3 * time.Second
	patienceForEach = 2 * time.Millisecond
	// skipCheckInterval is how often a sink that has run out of patience looks at the state.
	skipCheckInterval = 250 * time.Millisecond
)

var errLeftUnanswered = errors.New("the index is skipped, so its request is no longer waited for")

// timing is how long a request of so many events took.
type timing struct {
	events int
	took   time.Duration
}

// patience allows for an index that has lately been slow, but has answered, as behind a heavy ingest
// pipeline. Otherwise it would be skipped at each request, and could never catch up.
func (s *Sink) patience(events int) time.Duration {
	patience := answerPatience + time.Duration(events)*patienceForEach
	if slow := s.slowest.Load(); slow != nil {
		return max(patience, 2*slow.took*time.Duration(events)/time.Duration(slow.events))
	}
	return patience
}

func (s *Sink) noteAnswer(answered timing) {
	if answered.took > answerPatience/2 {
		s.slowest.Store(&answered)
	} else if slow := s.slowest.Load(); slow != nil && answered.events >= slow.events {
		s.slowest.Store(nil)
	}
}

// routeUnlessSkipped is route, but returns errLeftUnanswered if the index is skipped before the answer comes.
func (s *Sink) routeUnlessSkipped(ctx context.Context, b *batch, stillOwner func(context.Context) error) ([]model.Rejection, error) {
	events, routed, began := slices.Clone(b.pending), b.routed, time.Now()
	patience := s.patience(len(events))
	var rejections []model.Rejection
	var err error
	var left atomic.Bool
	answered := make(chan struct{})
	unanswered, stop := context.WithCancel(ctx)
	go func() {
		defer close(answered)
		defer stop()
		rejections, err = route(ctx, s.config.Cluster, events, routed, func(ctx context.Context) error {
			if left.Load() { // a routed write has further requests, which later events may have overtaken
				return errLeftUnanswered
			}
			return stillOwner(ctx)
		})
		if err == nil || errors.Is(err, errLeftUnanswered) {
			s.noteAnswer(timing{len(events), time.Since(began)})
		}
	}()
	if async.Sleep(unanswered, patience) == nil && s.awaitSkip(unanswered, events) {
		left.Store(true)
		return nil, errLeftUnanswered
	}
	<-answered
	return rejections, err
}

// awaitSkip reports whether the events' index was skipped before unanswered ended.
func (s *Sink) awaitSkip(unanswered context.Context, events []model.Event) bool {
	index, reporting := events[0].Index, false
	for {
		switch f, err := s.filter(unanswered, events); {
		case err != nil:
			s.config.Log.Debug("cannot look whether an index that does not answer is skipped", "index", index, "error", err)
		case !reporting && f.hasOther(index):
			reporting = true
			go s.keepReporting(unanswered, index)
		case !f.writable[index]:
			return true
		}
		if async.Sleep(unanswered, skipCheckInterval) != nil {
			return false
		}
	}
}

func (s *Sink) keepReporting(unanswered context.Context, index string) {
	for {
		s.tellLeader(unanswered, model.Refusal{Index: index, Reason: "a bulk request gets no answer"})
		if async.Sleep(unanswered, answerPatience) != nil {
			return
		}
	}
}
