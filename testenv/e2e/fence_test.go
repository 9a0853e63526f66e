package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/tidemark/tidemark/testenv"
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
			prepare := func(t *testing.T) *rig {
				r := newRig(t, setup{server: server})
				r.createItems(3)
				r.configure(itemsIndex + shortLease)
				return r
			}
			for _, change := range changes {
				t.Run("start-up/"+change.name, func(t *testing.T) {
					r := prepare(t)
					release := r.holdCommit(change.statement)
					r.start("run")
					r.untilFencedOr(r.snapshotDone)
					release()
					r.wait()
					r.equal("items", itemsOracle)
				})
			}
			t.Run("tail", func(t *testing.T) {
				r := prepare(t)
				r.start("run")
				r.wait()
				for _, change := range changes {
					r.where = change.name + ": "
					written := r.writtenAgain("items", change.id)
					release := r.holdCommit(change.statement)
					r.untilFencedOr(written)
					release()
					r.wait()
					r.equal("items", itemsOracle)
				}
			})
			t.Run("restart", func(t *testing.T) {
				r := prepare(t)
				first := r.start("run")
				r.wait()
				update := changes[1]
				written := r.writtenAgain("items", update.id)
				release := r.holdCommit(update.statement)
				r.untilFencedOr(written)
				// Stopping saves the checkpoint, which must not pass a commit that was never read.
				first.stop()
				release()
				r.start("run")
				r.wait()
				r.equal("items", itemsOracle)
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
	return privateMySQL(t, testenv.MySQLOptions{GTID: gtid, Args: []string{
		"--plugin-load-add=" + plugin, "--loose-rpl-semi-sync-source-timeout=3600000",
		"--loose-rpl-semi-sync-master-timeout=3600000", "--loose-rpl-semi-sync-master-wait-point=AFTER_SYNC",
	}})
}

// holdCommit returns once statement is in the binlog and waiting to commit.
func (r *rig) holdCommit(statement string) (release func()) {
	r.Helper()
	set := "SET GLOBAL rpl_semi_sync_source_enabled = "
	if r.serverIs("!mysql8.0") {
		set = "SET GLOBAL rpl_semi_sync_master_enabled = "
	}
	switchOff := set + "OFF"
	r.exec(set + "ON")
	r.atEnd(func(ctx context.Context) error {
		_, err := r.db.ExecContext(ctx, switchOff)
		return err
	})
	committed := make(chan error, 1)
	go func() {
		_, err := r.db.ExecContext(r.ctx, statement)
		committed <- err
	}()
	r.until(func() error {
		return r.holds("the commit is not held",
			"SELECT COUNT(*) > 0 FROM information_schema.processlist WHERE state LIKE 'Waiting for semi-sync ACK%'")
	})
	return func() {
		r.Helper()
		if len(committed) > 0 {
			r.failf("the commit was not held to the end: %v", <-committed)
		}
		r.exec(switchOff)
		r.must(<-committed)
	}
}

// untilFencedOr waits until MySQL shows someone blocked behind the held commit, or
// until the product has gone ahead without it. Either way the race has been run.
func (r *rig) untilFencedOr(wentAhead func() error) {
	r.Helper()
	// Without MySQL's GTIDs the fence blocks nowhere: it asks again and again.
	polls := func() int { return len(r.mysqlProxy.Queries(fenceQuery)) }
	before := polls()
	r.until(func() error {
		if polls() > before+10 {
			return nil
		}
		notFenced := r.holds("nothing waits for a GTID",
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

func (r *rig) holds(complaint, query string) error {
	var holds bool
	if err := r.db.QueryRowContext(r.ctx, query).Scan(&holds); err != nil || holds {
		return err
	}
	return errors.New(complaint)
}

// writtenAgain returns a check that passes once a document has had a further write.
func (r *rig) writtenAgain(index, id string) func() error {
	before := len(r.writes(index)[id])
	return func() error {
		if len(r.writes(index)[id]) == before {
			return fmt.Errorf("document %s has not been written again", id)
		}
		return nil
	}
}

func (r *rig) snapshotDone() error { return r.jobIsDone("snapshot") }
