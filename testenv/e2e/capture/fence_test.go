package capture

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// With semi-sync on and no replica, a commit stops after its events are sent and
// before its rows are visible. That gap is normally microseconds; here it lasts
// until the product has either met it with a fence or read the old row.
func TestCommitHeldBySemiSync(t *testing.T) {
	t.Parallel()
	changes := []struct{ name, id, statement string }{
		{"insert", "4", "INSERT INTO items VALUES (4, 'new', '2024-01-01')"},
		{"update", "2", "UPDATE items SET name = 'new', updated_at = updated_at WHERE id = 2"},
		{"delete", "2", "DELETE FROM items WHERE id = 2"},
	}
	for name, gtid := range map[string]bool{"position": false, "gtid": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// A held commit stops every writer, so these cases take turns on a server of their own.
			server := semiSyncServer(t, gtid)
			prepare := func(t *testing.T) *rig.Rig {
				r := rig.New(t, rig.Setup{Server: server})
				r.CreateItems(3)
				r.Configure(rig.ItemsIndex + rig.ShortLease)
				return r
			}
			for _, change := range changes {
				t.Run("start-up/"+change.name, func(t *testing.T) {
					r := prepare(t)
					release := holdCommit(r, change.statement)
					r.Start("run")
					untilFencedOr(r, snapshotDone(r))
					release()
					r.Wait()
					r.Equal("items", rig.ItemsOracle)
				})
			}
			t.Run("tail", func(t *testing.T) {
				r := prepare(t)
				r.Start("run")
				r.Wait()
				for _, change := range changes {
					r.Where = change.name + ": "
					written := writtenAgain(r, "items", change.id)
					release := holdCommit(r, change.statement)
					untilFencedOr(r, written)
					release()
					r.Wait()
					r.Equal("items", rig.ItemsOracle)
				}
			})
			t.Run("restart", func(t *testing.T) {
				r := prepare(t)
				first := r.Start("run")
				r.Wait()
				update := changes[1]
				written := writtenAgain(r, "items", update.id)
				release := holdCommit(r, update.statement)
				untilFencedOr(r, written)
				// Stopping saves the checkpoint, which must not pass a commit that was never read.
				first.MustStop()
				release()
				r.Start("run")
				r.Wait()
				r.Equal("items", rig.ItemsOracle)
			})
			if !gtid {
				heldAnonymousCommits(t, server)
			}
		})
	}
}

func semiSyncServer(t *testing.T, gtid bool) *testenv.MySQL {
	t.Helper()
	// MySQL has a plugin, and MariaDB has it built in. Each passes over the other's options.
	plugin := "semisync_source.so"
	if os.Getenv(testenv.EnvMySQLVersion) == "5.7" {
		plugin = "semisync_master.so"
	}
	return rig.PrivateMySQL(t, testenv.MySQLOptions{GTID: gtid, Args: []string{
		"--plugin-load-add=" + plugin, "--loose-rpl-semi-sync-source-timeout=3600000",
		"--loose-rpl-semi-sync-master-timeout=3600000", "--loose-rpl-semi-sync-master-wait-point=AFTER_SYNC",
	}})
}

// holdCommit returns once statement is in the binlog and waiting to commit.
func holdCommit(r *rig.Rig, statement string) (release func()) {
	r.Helper()
	set := "SET GLOBAL rpl_semi_sync_source_enabled = "
	if r.ServerIs("!mysql8.0") {
		set = "SET GLOBAL rpl_semi_sync_master_enabled = "
	}
	switchOff := set + "OFF"
	r.Exec(set + "ON")
	r.AtEnd(func(ctx context.Context) error {
		_, err := r.DB.ExecContext(ctx, switchOff)
		return err
	})
	committed := make(chan error, 1)
	go func() {
		_, err := r.DB.ExecContext(r.Ctx, statement)
		committed <- err
	}()
	r.Until(func() error {
		return r.Holds("the commit is not held",
			"SELECT COUNT(*) > 0 FROM information_schema.processlist WHERE state LIKE 'Waiting for semi-sync ACK%'")
	})
	return func() {
		r.Helper()
		if len(committed) > 0 {
			r.Failf("the commit was not held to the end: %v", <-committed)
		}
		r.Exec(switchOff)
		r.Must(<-committed)
	}
}

// untilFencedOr waits until MySQL shows someone blocked behind the held commit, or
// until the product has gone ahead without it. Either way the race has been run.
func untilFencedOr(r *rig.Rig, wentAhead func() error) {
	r.Helper()
	// Without MySQL's GTIDs the fence blocks nowhere: it asks again and again.
	polls := func() int { return len(r.MySQLProxy.Queries(rig.FenceQuery)) }
	before := polls()
	r.Until(func() error {
		if polls() > before+10 {
			return nil
		}
		notFenced := r.Holds("nothing waits for a GTID",
			"SELECT COUNT(*) > 0 FROM information_schema.processlist WHERE state LIKE 'Waiting for GTID%'")
		if notFenced == nil {
			return nil
		}
		if notAhead := wentAhead(); notAhead != nil {
			return errors.Join(notFenced, notAhead)
		}
		return nil
	})
}

// writtenAgain returns a check that passes once a document has had a further write, or was
// compared with the index to spare one. Either follows a read.
func writtenAgain(r *rig.Rig, index, id string) func() error {
	count := func() int { return len(r.Writes(index)[id]) + r.SearchProxy.Fetches(id) }
	before := count()
	return func() error {
		if count() == before {
			return fmt.Errorf("document %s has not been written again", id)
		}
		return nil
	}
}

// snapshotDone returns a check that passes once the snapshot is done.
func snapshotDone(r *rig.Rig) func() error {
	return func() error { return jobIsDone(r, "snapshot") }
}
