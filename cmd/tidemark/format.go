package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/tidemark/tidemark/internal/lists"
)

// table aligns rows of cells. Nothing is written until Flush.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) table { return table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (t table) row(cells ...string) {
	fmt.Fprintln(t, strings.Join(lists.Map(cells, printable), "\t"))
}

// printable keeps text from a table's rows from controlling the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

func ago(t time.Time) string { return max(time.Since(t), 0).Round(time.Second).String() + " ago" }
