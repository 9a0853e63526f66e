package flow

import (
	"cmp"
	"log/slog"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/lease"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// Recorder keeps what a dispatcher leaves behind. It never keeps a position without all that was deferred before it.
type Recorder interface {
	Defer(model.Deferred)
	Confirm(model.Position)
}

// StateRecorder is the leader's Recorder.
type StateRecorder struct {
	Lease *lease.Holder
	Log   *slog.Logger
}

// Defer adds a job.
func (r StateRecorder) Defer(d model.Deferred) {
	r.Lease.With(func(s *state.State) {
		// A wait that began before this job existed may rely on a catch-up for the same change.
		if !d.CatchUp {
			s.Unqueue(d.Index)
		}
		switch {
		case d.CatchUp:
			s.LeaveBehind(d.Index, d.Queued)
			s.NoteLoggedRows(d.Index)
		case d.Lookup != nil:
			s.RequestFanOut(d.Index, *d.Lookup)
			s.NoteLoggedRows(d.Index)
		case d.KeySearch != nil:
			s.RequestCascade(d.Index, *d.KeySearch)
			s.NoteLoggedRows(d.Index)
		default:
			added := s.RequestShards(d.Index, model.Scope{Shards: d.ReconcileShards, Deletes: true}, d.ReconcileReason)
			s.NoteEvidence(d.Index, d.Evidence)
			s.NoteReconcileTrigger(d.Index, cmp.Or(d.Trigger, model.Trigger{Reason: d.ReconcileReason}))
			if added {
				r.Log.Warn("changes cannot be traced to their documents; reconciling", "index", d.Index, "cause", d.ReconcileReason)
			}
		}
	})
}

// Confirm moves the checkpoint.
func (r StateRecorder) Confirm(position model.Position) {
	r.Lease.With(func(s *state.State) { s.Confirm(position) })
}
