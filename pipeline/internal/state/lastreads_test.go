package state

import (
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func TestWhatALeaderSawCountsOnlyUntilAnotherReads(t *testing.T) {
	s := settled()
	s.Confirm(model.Position{Server: model.SeveralServers, Servers: map[string]model.Position{"eu": {Server: "a"}, "us": {Server: "b"}}})
	// Each server's replica takes its place.
	expect := func(when string, eu, us bool) {
		t.Helper()
		from := s.ResumePosition()
		if got := [2]bool{from.On("eu").LastRead.Covers("a", "a2"), from.On("us").LastRead.Covers("b", "b2")}; got != [2]bool{eu, us} {
			t.Errorf("%s, the failovers that need no reconcile are %v", when, got)
		}
	}
	s.TakeLease("first", 0, s.now())
	first, seen := s.doc.Epoch, map[string]model.LastRead{"eu": {Server: "a", GTIDs: "a:1-5"}, "us": {Server: "b", GTIDs: "b:1-7"}}
	s.NoteReading(seen)
	expect("while the first reads", false, false)
	s.NoteStoppedReading(first, seen)
	expect("once it has stopped", true, true)

	s.TakeLease("second", 0, s.now())
	s.NoteReading(map[string]model.LastRead{"eu": {Server: "a", GTIDs: "a:1-6"}})
	expect("while the second reads one server", false, true)
	s.NoteStoppedReading(first, seen)
	expect("when the first is back after the second has died", false, true)

	s.TakeLease("third", 0, s.now())
	s.NoteReading(map[string]model.LastRead{"us": {Server: "b2", GTIDs: "b:1-7", Includes: "b"}})
	expect("while the third reads the replica, and the checkpoint has not moved", false, true)
	if s.ResumePosition().On("us").LastRead.Covers("b", "b3") {
		t.Error("a further server is taken to have what was read of the replica")
	}
}
