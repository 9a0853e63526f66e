package chaos

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/poll"
)

// pairArgs start either server of a pair with no role, so that one which crashed takes no write unasked.
var pairArgs = []string{
	"--plugin-load-add=semisync_replica.so", "--loose-rpl-semi-sync-replica-enabled=ON",
	"--skip-replica-start", "--super-read-only=ON", "--replica-parallel-workers=1",
}

// lead opens a server for writes. With semi-sync, none is visible before the replica has it in its relay log.
func (n *instance) lead(ctx context.Context) error {
	return n.exec(ctx, "STOP REPLICA; RESET REPLICA ALL; SET GLOBAL rpl_semi_sync_source_enabled = ON; SET GLOBAL read_only = OFF")
}

func (n *instance) follow(ctx context.Context, primary *instance) error {
	host, port, err := net.SplitHostPort(primary.Addr())
	if err != nil {
		return err
	}
	return n.exec(ctx, fmt.Sprintf(`SET GLOBAL rpl_semi_sync_source_enabled = OFF; STOP REPLICA;
		CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %s, SOURCE_USER = 'root', SOURCE_AUTO_POSITION = 1, SOURCE_CONNECT_RETRY = 1;
		START REPLICA`, host, port))
}

// catchUp waits until n has applied all that the source has now.
func (n *instance) catchUp(ctx context.Context, source *instance) error {
	var executed string
	if err := source.admin.QueryRowContext(ctx, "SELECT @@global.gtid_executed").Scan(&executed); err != nil {
		return err
	}
	return poll.Until(ctx, func() error {
		var late bool
		err := n.admin.QueryRowContext(ctx, "SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 5)", executed).Scan(&late)
		if err == nil && late {
			err = fmt.Errorf("the replica at %s has not applied %s", n.Addr(), executed)
		}
		return err
	})
}

// demote ends a primary's writes. It returns once the server can give the replica all that it has logged.
type demote func(context.Context, *instance, func() error) error

func switchOver(ctx context.Context, old *instance, meanwhile func() error) error {
	return errors.Join(old.exec(ctx, "SET GLOBAL super_read_only = ON"), meanwhile())
}

func crash(ctx context.Context, old *instance, meanwhile func() error) error {
	if err := old.Kill(); err != nil {
		return err
	}
	return errors.Join(meanwhile(), old.Start(ctx))
}

// failOver swaps the primary and a replica that is behind. Tidemark's address moves before that has caught up, or
// after. Nothing is lost: the replica is promoted only when it has the old primary's whole log.
func failOver(end demote, early bool) injector {
	return func(w *world, ctx context.Context, d dice) error {
		s := w.catalogue.server
		s.busy.Lock()
		defer s.busy.Unlock()
		old, next := s.primary.Load(), s.replica
		move := func(now bool) error {
			if !now {
				return nil
			}
			w.note("the address of %s moves to %s", s.name, next.Addr())
			return s.links.leadTo(next.Addr())
		}
		if err := next.exec(ctx, "STOP REPLICA SQL_THREAD"); err != nil {
			return err
		}
		if err := sleep(ctx, d.between(200*time.Millisecond, lease)); err != nil {
			return err
		}
		s.outages.Add(1)
		defer s.outages.Add(1)
		return inTurn(
			func() error { return end(ctx, old, func() error { return move(early) }) },
			func() error { return sleep(ctx, d.between(0, lease)) },
			func() error { return next.exec(ctx, "START REPLICA") },
			func() error { return next.catchUp(ctx, old) },
			func() error { return next.lead(ctx) },
			func() error { return old.follow(ctx, next) },
			func() error {
				w.note("%s is promoted", next.Addr())
				s.primary.Store(next)
				s.replica = old
				return move(!early)
			},
		)
	}
}

// inTurn stops at the first step that fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
