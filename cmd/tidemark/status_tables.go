package main

import (
	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/pipeline"
)

// work gives what each table's changes have cost. It prints nothing before the first change.
func (t table) work(status pipeline.Status) {
	headed := false
	for _, tables := range present.TablesOf(status) {
		for _, w := range tables.Work {
			if !headed {
				t.row("INDEX", "TABLE", "CHANGES", "IGNORED", "RECONCILES", "READ", "WRITTEN", "SPARED")
				headed = true
			}
			t.row(tables.Index, w.Table, present.Grouped(w.Changes), present.Grouped(w.Ignored), present.Grouped(w.Reconciles),
				present.Grouped(w.Read), present.Grouped(w.Written), present.Grouped(w.Spared))
		}
	}
	if headed {
		t.row()
	}
}
