package tail

import (
	"context"

	"github.com/tidemark/tidemark/internal/async"
)

// A server that does not log what it replicates is refused if it is a replica. But it can
// become one during a term, and a stopped MariaDB replica can look like a primary.

const unloggedCause = "the server has applied changes as a replica, and not logged them"

// noteReplicated reconciles if the server may have replicated while no term watched it.
func (f *Feed) noteReplicated(ctx context.Context, resumed bool, stored string) error {
	if f.logsReplicated || !f.server.MariaDB {
		return nil
	}
	replicated, _, err := f.binlog.Replicated(ctx)
	f.replicated = replicated
	if resumed && replicated != stored {
		f.reconcileUnlogged()
	}
	return err
}

// checkReplicated keeps a barrier from passing over changes that were applied, but not logged.
func (f *Feed) checkReplicated(ctx context.Context) error {
	if f.logsReplicated {
		return nil
	}
	if !f.server.MariaDB {
		return f.binlog.RefuseReplica(ctx)
	}
	replicated, _, err := f.binlog.Replicated(ctx)
	f.mu.Lock()
	same := replicated == f.replicated
	f.mu.Unlock()
	if err != nil || same {
		return err
	}
	if err := f.binlog.RefuseReplica(ctx); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.replicated = replicated
	f.reconcileUnlogged()
	return nil
}

func (f *Feed) reconcileUnlogged() {
	for plan := range f.reader.plans {
		f.reader.stale.RequestReconcile(plan, unloggedCause)
	}
	async.Notify(f.ready)
}
