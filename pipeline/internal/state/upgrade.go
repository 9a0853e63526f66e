package state

import (
	"strings"

	"github.com/tidemark/tidemark/internal/model"
)

// oldStages has the words that formats 1 and 2 stored for each stage. How a replica lags followed a colon.
var oldStages = map[string]model.Stage{
	"replication":                    model.StageReplication,
	"reading changes from MySQL":     model.StageReading,
	"building and writing documents": model.StageWriting,
	"writing for a job":              model.StageJob,
	"applying events from Kafka":     model.StageApplying,
}

// upgrade converts the sentences that formats 1 and 2 stored. It changes nothing in a document of this release.
func (s *State) upgrade() {
	words, _, _ := strings.Cut(string(s.doc.Health.Stalled), ":")
	if stage, old := oldStages[words]; old {
		s.doc.Health.Stalled = stage
	}
	for i := range s.doc.Generations {
		g := &s.doc.Generations[i]
		g.Paused, _, _ = strings.Cut(g.Paused, "; ") // the fix followed the cause
	}
}
