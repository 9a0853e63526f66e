package flow

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// lastLookPatience keeps a silent server from holding up the next term.
const lastLookPatience = 500 * time.Millisecond

// LastReads is what a process saw of each server when it stopped reading it, as the leader or as
// a delegate. The state lacks that if the process was a delegate, or could not save.
type LastReads struct {
	mu       sync.Mutex
	byServer map[string]model.LastRead
}

// Keep follows a term's last read of the source.
func (r *LastReads) Keep(ctx context.Context, epoch watermark.Epoch, source model.Source) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLookPatience)
	defer cancel()
	executed := source.Executed(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byServer == nil {
		r.byServer = map[string]model.LastRead{}
	}
	for name, set := range executed {
		if r.byServer[name].Epoch < epoch {
			r.byServer[name] = model.LastRead{Epoch: epoch, Executed: set}
		}
	}
}

// ByServer returns a copy of what is kept.
func (r *LastReads) ByServer() map[string]model.LastRead {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.byServer)
}
