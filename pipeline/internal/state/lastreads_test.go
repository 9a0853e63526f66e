package state

import (
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func TestWhatAProcessSawCountsOnlyUntilAnotherReads(t *testing.T) {
	s := settled()
	s.Confirm(model.Position{Server: model.SeveralServers, Servers: map[string]model.Position{"eu": {Server: "a"}, "us": {Server: "b"}}})
	expect := func(when, eu, us string) {
		t.Helper()
		from := s.ResumePosition()
		if got := [2]string{from.On("eu").LastRead.Executed.GTIDs, from.On("us").LastRead.Executed.GTIDs}; got != [2]string{eu, us} {
			t.Errorf("%s, the sets are %q", when, got)
		}
	}
	s.TakeLease("first", 0, s.now())
	s.NoteReading([]string{"eu", "us"})
	seen := map[string]model.LastRead{
		"eu": {Epoch: s.doc.Epoch, Executed: model.Executed{GTIDs: "a:1-5"}},
		"us": {Epoch: s.doc.Epoch, Executed: model.Executed{GTIDs: "b:1-7"}},
	}
	expect("while the first reads", "", "")
	s.NoteStoppedReading(seen)
	expect("once it has stopped", "a:1-5", "b:1-7")

	s.TakeLease("second", 0, s.now())
	s.NoteReading([]string{"eu"})
	expect("while the second reads one server", "", "b:1-7")
	s.NoteStoppedReading(seen)
	expect("when the first is back after the second has died", "", "b:1-7")
}
