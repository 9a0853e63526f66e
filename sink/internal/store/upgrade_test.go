package store

import (
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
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
		state := model.State{Health: model.Health{Stalled: stored, Replica: "it is 90 s behind"}}
		new(Store).upgradeState(&state, 2)
		got := state.Health.Stalled
		if words := state.Health.Describe(got); got != want || words != string(stored) {
			t.Errorf("%q became %q, shown as %q", stored, got, words)
		}
	}
}

func TestPauseStoredWithItsFixKeepsTheCause(t *testing.T) {
	const cause = "3 documents have failed, more than max_failures (2)"
	state := model.State{Generations: []model.Generation{{Paused: cause + "; see `tidemark failures list`, remove the cause, then run `tidemark failures retry`"}}}
	upgradeSentences(&state)
	if got := state.Generations[0].Paused; got != cause {
		t.Errorf("got %q", got)
	}
}

func TestFanOutThatWasReconcilingStartsItsLookupAgain(t *testing.T) {
	progress := model.JobProgress{Reconciling: true, Cursor: watermark.Cursor{After: &watermark.Row{Key: "7"}}}
	state := model.State{Jobs: []model.Job{{Kind: model.JobFanOut, JobProgress: progress}, {Kind: model.JobReplay, JobProgress: progress}}}
	upgradeJobs(&state)
	if state.Jobs[0].Cursor.After != nil || state.Jobs[1].Cursor.After == nil {
		t.Errorf("got %+v", state.Jobs)
	}
}
