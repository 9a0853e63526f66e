package merge

import (
	"context"
	"errors"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

type scripted struct {
	model.Feed
	next model.Changes
}

func (s *scripted) Take() (changes model.Changes) {
	changes, s.next = s.next, model.Changes{}
	return changes
}

// The dispatcher takes the newest fence for all earlier ones.
func TestLaterFenceCoversAnotherServersEarlierOne(t *testing.T) {
	held, asked := errors.New("not visible yet"), 0
	eu, us := &scripted{}, &scripted{}
	f := New(map[string]model.Feed{"eu": eu, "us": us}, map[string]model.Position{"down": {Server: "kept"}})
	eu.next.Fence = func(context.Context) error {
		asked++
		return held
	}
	if kept := f.Take().Position.Servers["down"]; kept.Server != "kept" {
		t.Errorf("the position of a server that is down became %+v", kept)
	}
	later := func() error {
		us.next.Fence = func(context.Context) error { return nil }
		return f.Take().Fence(t.Context())
	}
	if err := later(); !errors.Is(err, held) {
		t.Fatalf("got %v, though the first server's commit is not visible", err)
	}
	held = nil
	if err := errors.Join(later(), later()); err != nil || asked != 2 {
		t.Errorf("got %v after %d waits, want a fence that has passed to be dropped", err, asked)
	}
}
