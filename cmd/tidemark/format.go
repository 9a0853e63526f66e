package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/tidemark/tidemark/pipeline"
)

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// table aligns rows of cells. Nothing is written until Flush.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) table { return table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (t table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = printable(cell)
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}

// printable keeps text from a table's rows from steering the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

// grouped writes a count with commas: 1,234,567.
func grouped(n int64) string {
	digits := strconv.FormatInt(max(n, 0), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// rowsOf leaves out a total that the job has outrun: it is only an estimate.
func rowsOf(job pipeline.JobStatus) string {
	if open(job) && job.Total > job.Rows {
		return grouped(job.Rows) + " of ~" + grouped(job.Total)
	}
	return grouped(job.Rows)
}

func ago(t time.Time) string { return max(time.Since(t), 0).Round(time.Second).String() + " ago" }
