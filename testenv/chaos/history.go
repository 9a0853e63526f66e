package chaos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// state is as much of a document as shows its age.
type state struct {
	deleted bool
	rows    []revision
}

// revision is the age of one row in a document. An order or a lot has its own, and a lot's views only rise. The writer
// raises a stock with every change to a product or a variant, and numbers the names that it gives to other rows.
type revision struct {
	table      string
	id, number int64
}

const namePrefix = "Revision "

func parseState(source []byte) (state, error) {
	type row struct {
		ID, Stock int64
		Name      string
	}
	var document struct {
		ID, Stock, Revision, Views int64
		Brand, Category            row
		Variants, Tags             []row
	}
	if err := json.Unmarshal(source, &document); err != nil {
		return state{}, err
	}
	rows := make([]revision, 0, 5+len(document.Variants)+len(document.Tags))
	rows = append(rows, revision{"product", document.ID, document.Stock}, revision{"row", document.ID, document.Revision},
		revision{"the views of lot", document.ID, document.Views})
	for _, variant := range document.Variants {
		rows = append(rows, revision{"variant", variant.ID, variant.Stock})
	}
	var err error
	named := func(table string, r row) {
		var number int64 // 0 for a name as it was loaded
		if digits, renamed := strings.CutPrefix(r.Name, namePrefix); renamed && err == nil {
			number, err = strconv.ParseInt(digits, 10, 64)
		}
		rows = append(rows, revision{table, r.ID, number})
	}
	named("brand", document.Brand)
	named("category", document.Category)
	for _, tag := range document.Tags {
		named("tag", tag)
	}
	return state{rows: rows}, err
}

// regression says why after must not follow before, or returns "". Nothing may follow
// a deletion, so callers leave out those of documents that may return.
func regression(before, after state) (_ violation, detail string) {
	if before.deleted && !after.deleted {
		return resurrected, "is back after its deletion"
	}
	for _, was := range before.rows {
		for _, is := range after.rows {
			if is.number < was.number && is.id == was.id && is.table == was.table {
				return backwards, fmt.Sprintf("has %s %d at revision %d after %d", is.table, is.id, is.number, was.number)
			}
		}
	}
	return "", ""
}

type write struct {
	index, id string
	state
	version int64
}

// history checks accepted writes in the order of the engine's own sequence numbers,
// whatever order the answers come in. A promoted replica has every write that was
// acknowledged, and numbers on from them, so that order holds across primary terms. They do not
// compare across the shards of a routed index, so there it goes by the versions.
type history struct {
	report *report

	mu sync.Mutex
	// recent holds, by index and id, the last few states in order.
	recent  map[string]map[string][]entry
	retired map[string]bool
}

type entry struct {
	sequence int64
	state
}

const entriesKept = 3

func newHistory(r *report) *history {
	return &history{report: r, recent: map[string]map[string][]entry{}, retired: map[string]bool{}}
}

func (h *history) accept(w write, sequence int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.retired[w.index] {
		return
	}
	if h.recent[w.index] == nil {
		h.recent[w.index] = map[string][]entry{}
	}
	h.report.indexWrites.Add(1)
	entries := h.recent[w.index][w.id]
	at, _ := slices.BinarySearchFunc(entries, sequence, func(e entry, s int64) int { return cmp.Compare(e.sequence, s) })
	entries = slices.Insert(entries, at, entry{sequence, w.state})
	for i := max(at, 1); i <= min(at+1, len(entries)-1); i++ {
		if kind, detail := regression(entries[i-1].state, entries[i].state); kind != "" {
			h.report.violation(kind, 1, fmt.Sprintf("%s/%s %s (write %d)", w.index, w.id, detail, entries[i].sequence))
		}
	}
	h.recent[w.index][w.id] = slices.Delete(entries, 0, max(0, len(entries)-entriesKept))
}

// overtaken is whether the index already holds something newer than w.
func (h *history) overtaken(w write) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	entries := h.recent[w.index][w.id]
	if len(entries) == 0 {
		return false
	}
	kind, _ := regression(entries[len(entries)-1].state, w.state)
	return kind != ""
}

// retire forgets an index that is being deleted. A straggler may create it again,
// with new sequence numbers and no alias.
func (h *history) retire(index string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.retired[index] = true
	delete(h.recent, index)
}
