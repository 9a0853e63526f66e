package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/testenv/internal/poll"
)

// onMember aims a fault at one process, mostly the leader or a delegate. A process has one at a time.
func onMember(harm func(*member, context.Context, dice) error) func(*world, context.Context, dice) error {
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

type linkFault func(*link, context.Context, dice) error

func onMySQLLink(harm linkFault) func(*world, context.Context, dice) error {
	return onMember(func(m *member, ctx context.Context, d dice) error {
		return harm(m.mysqlLinks[d.IntN(len(m.mysqlLinks))], ctx, d)
	})
}

func onIndexLink(harm linkFault) func(*world, context.Context, dice) error {
	return onMember(func(m *member, ctx context.Context, d dice) error { return harm(m.indexLink, ctx, d) })
}

// onKafkaLink hits every process, since a broker advertises one address to all.
func onKafkaLink(harm linkFault) func(*world, context.Context, dice) error {
	return func(w *world, ctx context.Context, d dice) error {
		w.kafkaBusy.Lock()
		defer w.kafkaBusy.Unlock()
		return harm(w.kafkaLink, ctx, d)
	}
}

// onMySQL aims a fault at one server. A server has one at a time.
func onMySQL(harm func(*world, context.Context, *database, dice) error) func(*world, context.Context, dice) error {
	return func(w *world, ctx context.Context, d dice) error {
		s := w.databases[d.IntN(len(w.databases))]
		s.busy.Lock()
		defer s.busy.Unlock()
		w.note("server: %s", s.name)
		return harm(w, ctx, s, d)
	}
}

// holdCommit keeps a transaction in the binlog but invisible: with semi-sync on and no
// replica, it waits for an acknowledgement that never comes.
func (w *world) holdCommit(ctx context.Context, s *database, d dice) error {
	if _, err := s.db.ExecContext(ctx, "SET GLOBAL rpl_semi_sync_source_enabled = ON"); err != nil {
		return err
	}
	err := poll.Until(ctx, func() error {
		var id int64
		return s.db.QueryRowContext(ctx, "SELECT id FROM information_schema.processlist WHERE state LIKE 'Waiting for semi-sync ACK%'").Scan(&id)
	})
	if err == nil {
		err = sleep(ctx, d.between(20*time.Millisecond, 1500*time.Millisecond))
	}
	_, offErr := s.db.ExecContext(context.WithoutCancel(ctx), "SET GLOBAL rpl_semi_sync_source_enabled = OFF")
	return errors.Join(err, offErr)
}

// deliverLate holds a bulk request, kills its sender, and lets it reach the engine once
// a successor has written something newer.
func (w *world) deliverLate(ctx context.Context, d dice) error {
	// No request outlives its connection, and so none outlives the engine.
	w.engineBusy.RLock()
	defer w.engineBusy.RUnlock()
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

func bounce(ctx context.Context, s server, end func(server) error) error {
	if err := end(s); err != nil {
		return err
	}
	return s.Start(ctx)
}

// restartMySQL may keep the server down long enough for the others to go on without it.
func restartMySQL(end func(server) error) func(*world, context.Context, dice) error {
	return onMySQL(func(w *world, ctx context.Context, s *database, d dice) error {
		s.outages.Add(1)
		defer s.outages.Add(1)
		return bounce(ctx, s, func(s server) error {
			if err := end(s); err != nil || len(w.databases) == 1 {
				return err
			}
			return sleep(ctx, d.between(0, 2*lease))
		})
	})
}

func restartEngine(end func(server) error) func(*world, context.Context, dice) error {
	return func(w *world, ctx context.Context, _ dice) error {
		w.engineBusy.Lock()
		defer w.engineBusy.Unlock()
		if err := bounce(ctx, w.search, end); err != nil {
			return err
		}
		// The node answers before its shards have recovered.
		return poll.Until(ctx, func() error {
			_, err := w.engine.Count(ctx, "tidemark-"+w.name)
			for _, x := range w.indexes {
				_, indexErr := w.engine.Count(ctx, x.alias)
				err = errors.Join(err, indexErr)
			}
			return err
		})
	}
}

func restartKafka(end func(server) error) func(*world, context.Context, dice) error {
	return func(w *world, ctx context.Context, _ dice) error {
		w.kafkaBusy.Lock()
		defer w.kafkaBusy.Unlock()
		return bounce(ctx, w.broker, end)
	}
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
	return poll.Until(ctx, func() error {
		_, err := s.db.ExecContext(ctx, statement)
		if err != nil {
			w.note("trying again: %v", err) // it can lose a deadlock with the writer
		}
		return err
	})
}

func (w *world) toggleShard(ctx context.Context, s *database, _ dice) error {
	did, err := w.sharded.toggleSpare(ctx, s)
	w.note("%s %s on %s", did, spareShard, s.name)
	return err
}

func (w *world) rebuild(ctx context.Context, _ dice) error { return w.onEachIndex(ctx, "rebuild") }

func (w *world) replay(ctx context.Context, d dice) error {
	return w.onEachIndex(ctx, "replay", "--from", fmt.Sprintf("%ds", 5+d.IntN(30)))
}

func (w *world) onEachIndex(ctx context.Context, command string, flags ...string) error {
	var commands errgroup.Group
	for _, x := range w.indexes {
		commands.Go(func() error {
			_, err := w.operator.Succeed(ctx, append([]string{command, x.alias}, flags...)...)
			return err
		})
	}
	return commands.Wait()
}
