package shard

import (
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/ddl"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// A shard that was dropped before the term began has no plan, so nothing follows its table. But only the
// statement that dropped it, further on in the log, tells a deliberate drop from a table that was lost.

// departure is a shard that the plan with that number no longer has.
type departure struct {
	plan  int
	shard model.Shard
}

// WatchForDrops implements model.Plan.
func (p *Plan) WatchForDrops(shards []model.Shard) {
	p.departed = slices.DeleteFunc(slices.Clone(shards), func(s model.Shard) bool { return s.Table == "" || p.byName[s.Name()] != nil })
}

// Departed implements model.Plan.
func (p *Plan) Departed() []model.Shard { return p.departed }

// NoteStatement is told each statement in the log, before the feed's position passes it.
func (f *Followed) NoteStatement(statement *ddl.Statement) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.departed = slices.DeleteFunc(f.departed, func(d departure) bool {
		impact := statement.Impact(schema.Name{Database: d.shard.Database, Table: d.shard.Table})
		dropped := impact.Schema && impact.Rows && !impact.Created
		if dropped {
			f.dropped = append(f.dropped, d)
		}
		return dropped
	})
}

// addDrops adds the drops that were read since the last call.
func (f *Followed) addDrops(changes model.Changes) model.Changes {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.dropped) > 0 && len(changes.Stale) == 0 {
		changes.Stale = make([]model.Stale, len(f.counts))
	}
	for _, d := range f.dropped {
		changes.Stale[d.plan].Add(&model.Stale{ReconcileReason: d.shard.Name() + " was dropped", ReasonLogged: true, ReconcileShards: []model.Shard{d.shard}})
	}
	f.dropped = nil
	return changes
}
