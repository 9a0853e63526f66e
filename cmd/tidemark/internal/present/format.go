// Package present words a pipeline's status, so that the commands and HTTP say the same.
package present

import (
	"encoding/json"
	"io"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
)

// JSON writes the value, indented.
func JSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Grouped writes a count with commas: 1,234,567.
func Grouped(n int64) string { return plural.Grouped(n) }

// RowsOf leaves out a total that the job has outrun: it is only an estimate.
func RowsOf(job model.JobStatus) string {
	if IsOpen(job) && job.Total > job.Rows {
		return Grouped(job.Rows) + " of ~" + Grouped(job.Total)
	}
	return Grouped(job.Rows)
}
