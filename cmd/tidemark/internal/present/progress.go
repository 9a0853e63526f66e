package present

import (
	"math"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
)

// Progress is how far a job is in its present pass.
type Progress struct {
	Done int64 `json:"done"`
	// Expected estimates what Done will reach. It is zero if that is not known.
	Expected int64 `json:"expected"`
	// Text is the same in words, with the passes before.
	Text string `json:"text"`
	// Then names a pass that follows, whose length is not known yet.
	Then string `json:"then,omitempty"`
}

// ProgressOf leaves out an estimate that the job has outrun.
func ProgressOf(job model.JobStatus) Progress {
	switch {
	case IsOpen(job) && job.ToList > job.Listed:
		return Progress{Done: job.Listed, Expected: job.ToList, Text: searchesOrphans(job) + Grouped(job.Listed) + " of ~" + plural.Of(job.ToList, "document")}
	case IsOpen(job) && job.Listed > 0:
		return Progress{Done: job.Listed, Text: searchesOrphans(job) + plural.Of(job.Listed, "document")}
	case IsOpen(job) && job.Total > job.Rows:
		return Progress{Done: job.Rows, Expected: job.Total, Text: Grouped(job.Rows) + " of ~" + plural.Of(job.Total, "row"), Then: nextPass(job)}
	default:
		return Progress{Done: job.Rows, Text: plural.Of(job.Rows, "row")}
	}
}

func nextPass(job model.JobStatus) string {
	if slices.Contains([]model.JobKind{model.JobReconcile, model.JobVerify, model.JobRepair}, job.Kind) {
		return "a search for orphans"
	}
	return ""
}

func searchesOrphans(job model.JobStatus) string {
	return plural.Of(job.Rows, "row") + " compared; looking for orphans in "
}

// TimeLeft estimates how long a job's present pass will take at that rate.
func TimeLeft(job model.JobStatus, rate float64) (_ time.Duration, known bool) {
	progress := ProgressOf(job)
	if rate <= 0 || progress.Expected == 0 || job.State != model.JobRunning {
		return 0, false
	}
	seconds := math.Ceil(float64(progress.Expected-progress.Done) / rate)
	return time.Duration(min(seconds, math.MaxInt32)) * time.Second, true
}
