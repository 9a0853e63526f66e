package tail

import (
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// Past these limits a prepared transaction is forgotten, and its commit costs a
// reconcile. Holding it longer would hold the checkpoint until the log is purged.
const (
	maxPrepared     = 1000
	maxPreparedKeys = 100_000
	maxPreparedAge  = 10 * time.Minute
)

// prepared is an XA transaction. Its rows are logged at PREPARE, but change
// nothing until a later COMMIT.
type prepared struct {
	xid   string
	stale watch.StaleSet
	// before is where to resume so as to read it again.
	before       model.Position
	logged, seen time.Time
}

func (r *reader) readXA(e *binlog.Event) {
	switch e.Kind {
	case binlog.XAStart:
		r.xa = &prepared{before: r.lastBoundary(), logged: r.commitTime, seen: time.Now()}
		return
	case binlog.XAPrepare:
		r.commits.prepareXA(e.Text)
		if r.xa != nil {
			r.xa.xid = e.Text
			r.prepared, r.xa = append(r.prepared, r.xa), nil
			r.prepared = r.prepared[max(0, len(r.prepared)-maxPrepared):]
		}
		return
	}
	at := slices.IndexFunc(r.prepared, func(p *prepared) bool { return p.xid == e.Text })
	if e.Kind == binlog.XACommit && (at < 0 || !r.prepared[at].stale.Empty()) {
		r.commits.commitXA(e.Text)
	}
	switch {
	case e.Kind == binlog.XARollback:
	case at >= 0:
		r.commit(r.prepared[at])
	case r.wanted(e.Time):
		r.reconcileAll("an XA transaction committed whose changes were logged before the stored position")
	}
	if at >= 0 {
		r.prepared = slices.Delete(r.prepared, at, at+1)
	}
}

func (r *reader) commit(p *prepared) {
	r.xa = nil
	if p.stale.Empty() || !r.wanted(p.logged) {
		return
	}
	r.gathering().Merge(&p.stale)
}

func (r *reader) limitPrepared() {
	if r.xa == nil {
		return
	}
	keys := r.xa.stale.Size()
	for _, p := range r.prepared {
		keys += p.stale.Size()
	}
	if keys > maxPreparedKeys {
		r.xa.stale.Forget("an XA transaction changed too many rows to keep their keys")
	}
}

// resumePosition is before every prepared transaction that matters.
func (r *reader) resumePosition() model.Position {
	r.prepared = slices.DeleteFunc(r.prepared, func(p *prepared) bool { return time.Since(p.seen) > maxPreparedAge })
	for _, p := range r.prepared {
		if !p.stale.Empty() {
			return p.before
		}
	}
	return r.lastBoundary()
}
