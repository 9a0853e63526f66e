package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/poll"
)

// onMember aims a fault at one process, mostly the leader or a delegate. A process has one at a time.
func onMember(harm func(*member, context.Context, dice) error) injector {
	return func(w *world, ctx context.Context, d dice) error {
		first, anyone, wantsDelegate := d.IntN(len(w.members)), d.oneIn(4), d.oneIn(2) && w.spreads()
		var victim *member
		began := time.Now()
		err := poll.Until(ctx, func() error {
			for i := range w.members {
				victim = w.members[(first+i)%len(w.members)]
				hasRole := wantsDelegate && victim.isDelegate() || !wantsDelegate && victim == w.leader.Load()
				suits := anyone || hasRole || time.Since(began) > lease
				if suits && victim.busy.TryLock() {
					return nil
				}
			}
			return errors.New("every process is in another fault")
		})
		if err != nil {
			return err
		}
		defer victim.busy.Unlock()
		w.note("victim: %s (last to lead: %t, delegate: %t)", victim.name, victim == w.leader.Load(), victim.isDelegate())
		if victim.isDelegate() {
			w.report.delegatesHit.Add(1)
		}
		return harm(victim, ctx, d)
	}
}

type linkFault func(links, context.Context, dice) error

func onMySQLLink(harm linkFault) injector {
	return onMember(func(m *member, ctx context.Context, d dice) error {
		return harm(links{m.mysqlLinks[d.IntN(len(m.mysqlLinks))]}, ctx, d)
	})
}

func onIndexLink(harm linkFault) injector {
	return onMember(func(m *member, ctx context.Context, d dice) error { return harm(m.indexLinks.some(d), ctx, d) })
}

func onKafkaLink(harm linkFault) injector {
	return func(w *world, ctx context.Context, d dice) error {
		w.brokers.linksBusy.Lock()
		defer w.brokers.linksBusy.Unlock()
		return harm(w.brokers.links.some(d), ctx, d)
	}
}

// onMySQL aims a fault at one server. A server has one at a time.
func onMySQL(harm func(*world, context.Context, *database, dice) error) injector {
	return func(w *world, ctx context.Context, d dice) error {
		s := w.databases[d.IntN(len(w.databases))]
		s.busy.Lock()
		defer s.busy.Unlock()
		w.note("server: %s", s.name)
		return harm(w, ctx, s, d)
	}
}

// holdCommit keeps a transaction in the binlog but invisible: with semi-sync on and no
// replica that listens, it waits for an acknowledgement that does not come.
func (w *world) holdCommit(ctx context.Context, s *database, d dice) error {
	primary := s.primary.Load()
	variable := "rpl_semi_sync_source_enabled"
	if w.mariaDB {
		variable = "rpl_semi_sync_master_enabled"
	}
	at, hold, release := primary, "SET GLOBAL "+variable+" = ON", "SET GLOBAL "+variable+" = OFF"
	if s.replica != nil {
		at, hold, release = s.replica, "STOP REPLICA IO_THREAD", "START REPLICA IO_THREAD"
	}
	if err := at.exec(ctx, hold); err != nil {
		return err
	}
	err := poll.Until(ctx, func() error {
		var id int64
		return primary.admin.QueryRowContext(ctx, "SELECT id FROM information_schema.processlist WHERE state LIKE 'Waiting for semi-sync ACK%'").Scan(&id)
	})
	if err == nil {
		err = sleep(ctx, d.between(20*time.Millisecond, 1500*time.Millisecond))
	}
	return errors.Join(err, at.exec(context.WithoutCancel(ctx), release))
}

// deliverLate holds a bulk request, kills its sender, and lets it reach the engine once
// a successor has written something newer.
func (w *world) deliverLate(ctx context.Context, d dice) error {
	// No request outlives its connection, and so none outlives a node.
	w.engine.ending.RLock()
	defer w.engine.ending.RUnlock()
	var held *heldBulk
	select {
	case held = <-w.heldBulks:
	case <-ctx.Done():
		return fmt.Errorf("no process sent a bulk request: %w", context.Cause(ctx))
	}
	defer held.deliver()
	held.sender.busy.Lock()
	err := held.sender.crash(ctx, d)
	held.sender.busy.Unlock()
	// It may hold only documents that nothing changes again.
	for deadline := time.Now().Add(w.sessionTimeout() + 2*lease); err == nil && time.Now().Before(deadline); {
		if slices.ContainsFunc(held.writes, w.history.overtaken) {
			w.report.overtakenBulks.Add(1)
			break
		}
		err = sleep(ctx, 100*time.Millisecond)
	}
	return err
}

// server is what the three test servers have in common.
type server interface {
	Start(context.Context) error
	Stop() error
	Kill() error
}

// restartMySQL may keep the server down long enough for the others to go on without it. A primary stays one.
func restartMySQL(end func(server) error) injector {
	return onMySQL(func(w *world, ctx context.Context, s *database, d dice) error {
		s.outages.Add(1)
		defer s.outages.Add(1)
		primary := s.primary.Load()
		if err := end(primary); err != nil {
			return err
		}
		if len(w.databases) > 1 {
			if err := sleep(ctx, d.between(0, 2*lease)); err != nil {
				return err
			}
		}
		if err := primary.Start(ctx); err != nil || s.replica == nil {
			return err
		}
		return errors.Join(s.replica.catchUp(ctx, primary), primary.lead(ctx))
	})
}

// harmlessDDL undoes itself, so it can go round. The new column shifts the join key.
var harmlessDDL = []string{
	"ALTER TABLE variants ADD COLUMN note INT FIRST",
	"ALTER TABLE brands ADD INDEX by_country (country)",
	"ALTER TABLE variants RENAME COLUMN note TO remark",
	"ALTER TABLE product_tags ADD COLUMN note INT AFTER product_id",
	"ALTER TABLE variants DROP COLUMN remark",
	"ALTER TABLE brands DROP INDEX by_country",
	"ALTER TABLE product_tags DROP COLUMN note",
}

// harmfulChanges alter documents with no row event to say which.
var harmfulChanges = []string{
	"ALTER TABLE products MODIFY price DECIMAL(10,1) NOT NULL",
	"TRUNCATE product_tags",
	"ALTER TABLE products MODIFY price DECIMAL(10,2) NOT NULL FIRST",
}

func (w *world) alterHarmlessly(ctx context.Context, _ dice) error {
	return w.alter(ctx, harmlessDDL, &w.harmlessDone)
}

func (w *world) alterHarmfully(ctx context.Context, _ dice) error {
	return w.alter(ctx, harmfulChanges, &w.harmfulDone)
}

func (w *world) alter(ctx context.Context, cycle []string, done *int) error {
	s := w.catalogue.server
	s.busy.Lock()
	defer s.busy.Unlock()
	statement := cycle[*done%len(cycle)]
	*done++
	w.note("%s", statement)
	w.catalogue.writing.Lock()
	defer w.catalogue.writing.Unlock()
	return s.define(ctx, statement)
}

func (w *world) toggleShard(ctx context.Context, s *database, _ dice) error {
	did, err := w.sharded.toggleSpare(ctx, s)
	w.note("%s %s on %s", did, spareShard, s.name)
	return err
}
