package state

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

func TestOnlyAComparisonThatLeavesNoDifferenceVerifies(t *testing.T) {
	for _, c := range []struct {
		kind     model.JobKind
		report   model.Report
		verified bool
	}{
		{model.JobVerify, model.Report{}, true},
		{model.JobVerify, model.Report{Stale: 1}, false},
		{model.JobRepair, model.Report{Stale: 1}, true},
		{model.JobRepair, model.Report{Stale: 1, Unrepairable: 1}, false},
	} {
		s := settled()
		s.NoteCompared(model.Job{Kind: c.kind, Generation: items, Began: time.Now()}, c.report)
		if g, _ := s.Generation(items); g.Verified.IsZero() == c.verified {
			t.Errorf("a %s that reported %+v left the index verified at %s", c.kind, c.report, g.Verified)
		}
	}
}
