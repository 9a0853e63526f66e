// Package generation keeps the stored generations and the cluster's indexes in
// agreement: it creates, checks, pauses and deletes them.
package generation

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/inbox"
	"github.com/tidemark/tidemark/pipeline/internal/lease"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// Manager looks after the generations during one term.
type Manager struct {
	// Indexes are the configured definitions, by alias, and Started is when they were read.
	Indexes map[string]model.Definition
	Started time.Time
	// Adopting leaves a name that another tool has for a later request.
	Adopting bool
	PageSize int
	Lease    *lease.Holder
	Source   model.Source
	Cluster  model.Cluster
	Store    model.Store
	Inbox    *inbox.Inbox
	Notices  *Notices
	Log      *slog.Logger

	targets target.Set
	// listed is Indexes with what was applied since laid over it, as of the state began.
	listed map[string]model.Definition
	began  *state.State
	// amending keeps a correction of settings from undoing a change that is not yet recorded.
	amending sync.Mutex
	// columns are those that each generation kept when it was planned, by index.
	columns map[string]model.ColumnSets
	// locked has the generations that could not be planned for a lock, by index.
	locked map[string]model.Block
	// rosters are the digests that the stored state, or this term's, may name.
	rosters []string
}

// Notices logs each message once in a process's life, so that new terms do not repeat it.
type Notices struct {
	Log    *slog.Logger
	logged sync.Map
}

// Announce logs a finding.
func (n *Notices) Announce(ctx context.Context, level slog.Level, f model.Finding) {
	if !n.Log.Enabled(ctx, level) { // it may come again at a level that shows
		return
	}
	if _, seen := n.logged.LoadOrStore(f.String(), true); !seen {
		n.Log.Log(ctx, level, f.String())
	}
}

func (n *Notices) warn(message, alias string) {
	if _, seen := n.logged.LoadOrStore(alias+message, true); !seen {
		n.Log.Warn(message, "index", alias)
	}
}
