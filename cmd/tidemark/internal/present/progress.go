package present

import (
	"math"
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
}

// ProgressOf leaves out an estimate that the job has outrun.
func ProgressOf(job model.JobStatus) Progress {
	switch {
	case IsOpen(job) && job.Total > job.Rows:
		return Progress{job.Rows, job.Total, Grouped(job.Rows) + " of ~" + plural.Of(job.Total, "row")}
	default:
		return Progress{Done: job.Rows, Text: plural.Of(job.Rows, "row")}
	}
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
