package state

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

func TestStageStoredAsASentenceIsConverted(t *testing.T) {
	for stored, want := range map[model.Stage]model.Stage{
		"":                               "",
		"reading changes from MySQL":     model.StageReading,
		"building and writing documents": model.StageWriting,
		"writing for a job":              model.StageJob,
		"applying events from Kafka":     model.StageApplying,
		"replication: it is 90 s behind": model.StageReplication,
	} {
		s := New(model.State{Health: model.Health{Stalled: stored, Replica: "it is 90 s behind"}}, nil)
		got := s.Stalled(time.Minute)
		if words := s.Health().Describe(got); got != want || words != string(stored) {
			t.Errorf("%q became %q, shown as %q", stored, got, words)
		}
	}
}

func TestPauseStoredWithItsFixShowsThatOnce(t *testing.T) {
	const stored = "3 documents have failed, more than max_failures (2); " +
		"see `tidemark failures list`, remove the cause, then run `tidemark failures retry`"
	g := New(model.State{Generations: []model.Generation{{Alias: "items", Number: 1, Paused: stored}}}, nil).Generations()[0]
	if err := Incomplete(g); err == nil || err.Error() != "items-000001 is paused: "+stored {
		t.Errorf("got %v", err)
	}
}
