package pipeline

import (
	"strings"
	"testing"
	"time"
)

func TestWatchesEndAndStayBounded(t *testing.T) {
	var s State
	index, now := s.addGeneration("items", Live, Definition{}).Index(), time.Now()
	s.addWatch(watch{Index: index, IDs: []string{"a"}, Until: now})
	seen := s.Watches
	s.addWatch(watch{Index: index, IDs: []string{"b", "a"}, Until: now})
	if s.pruneWatches(seen, now.Add(time.Hour)); len(s.Watches) != 1 || len(s.Watches[0].IDs) != 2 {
		t.Fatalf("an id that nobody looked at must stay: %+v", s.Watches)
	}
	if s.pruneWatches(s.Watches, now.Add(time.Hour)); len(s.Watches)+len(s.Jobs) != 0 {
		t.Fatalf("a watch that has ended left %+v and %+v", s.Watches, s.Jobs)
	}

	s.addWatch(watch{Index: index, IDs: []string{strings.Repeat("x", maxWatchedBytes)}, Until: now})
	if s.pruneWatches(s.Watches, now); len(s.Watches) != 1 || s.Watches[0].IDs != nil || len(s.Jobs) != 0 {
		t.Fatalf("want one watch without ids and no job, got %d and %+v", len(s.Watches), s.Jobs)
	}
	if s.pruneWatches(s.Watches, now.Add(time.Hour)); len(s.Watches) != 0 || len(s.Jobs) != 1 || s.Jobs[0].Kind != JobReconcile {
		t.Fatalf("want a reconcile in place of the watch, got %+v and %+v", s.Watches, s.Jobs)
	}
}
