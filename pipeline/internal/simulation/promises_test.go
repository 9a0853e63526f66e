package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// wait is waitFor with every index.
func (w *world) wait(ctx context.Context, client *process) error { return w.waitFor(ctx, client, "") }

// waitFor asks for a barrier and, if told that it was passed, holds the alias to it. "" stands for every alias.
func (w *world) waitFor(ctx context.Context, client *process, only string) error {
	var committed, damage int
	w.locked(func() { committed, damage = w.table.visible, w.damage })
	asked := time.Since(w.began)
	_, err := client.node.Ask(ctx, model.Request{Action: model.AskWait, Alias: only})
	w.locked(func() {
		w.note("the wait for %q asked at %.4f for commit %d returns %v", only, asked.Seconds(), committed, err)
		for alias := range w.definitions {
			if err == nil && damage == w.damage && (only == "" || only == alias) {
				w.promised[alias] = max(w.promised[alias], committed)
				w.checkSearchable(alias, committed, "after a wait")
			}
		}
	})
	return err
}

// checkSearchable holds an alias to what a wait promises for a commit.
func (w *world) checkSearchable(alias string, commit int, when string) {
	name := w.cluster.aliased[alias]
	in := w.cluster.indexes[name]
	if in == nil {
		w.violate("%s there is no alias %s", when, alias)
		return
	}
	for _, id := range w.table.ids() {
		want, key := w.table.at(id, commit), documentKey{name, id}
		covers := func(documents map[string]document) bool {
			if copies := copiesOf(documents, id); len(copies) > 0 {
				return !slices.ContainsFunc(copies, func(d document) bool {
					_, current := w.table.firstShowing(id, d.row, want.changed)
					return !current
				})
			}
			_, absent := w.table.firstAbsence(id, commit)
			return absent
		}
		// A failure is cleared when the write that fixes it is made, not refreshed.
		_, listed := w.store.failures[key]
		if !listed && !covers(in.searchable) && (!w.store.everListed[key] || !covers(in.documents)) {
			w.violate("%s a search of %s/%s misses commit %d; it finds %v", when, name, id, want.changed, copiesOf(in.searchable, id))
		}
	}
}

// checkEqual holds an index to a table that has stopped changing.
func (w *world) checkEqual(name string) {
	for _, id := range w.table.ids() {
		want, got := w.table.latest(id), copiesOf(w.cluster.indexes[name].documents, id)
		_, listed := w.store.failures[documentKey{name, id}]
		switch {
		case want.exists && want.Flaw != sound:
			if !listed {
				w.violate("at the end %s/%s is neither written nor listed as a failure", name, id)
			}
		case !want.exists && len(got) == 0:
		case !want.exists || len(got) != 1 || got[0].row.Commit != want.Commit:
			w.violate("at the end %s/%s is %v, and the table has %+v", name, id, got, want)
		}
	}
}

func (d document) String() string { return string(d.body) }
