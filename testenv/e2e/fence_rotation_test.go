//go:build mariadb

package e2e

import (
	"errors"
	"fmt"
	"testing"
)

// A rotation moves MariaDB's snapshot position past a commit that is not visible yet.
func TestMariaDBRotationUnderACommit(t *testing.T) {
	t.Parallel()
	server := semiSyncServer(t, false)
	prepare := func(t *testing.T) *rig {
		r := newRig(t, setup{server: server})
		r.createItems(3)
		r.exec("CREATE TABLE filler (text TEXT); SET GLOBAL max_binlog_size = 4096; FLUSH BINARY LOGS")
		r.configure(itemsIndex)
		return r
	}
	const (
		rename   = "UPDATE items SET name = LEFT(SHA2(name, 256), 32) WHERE id = 2"
		rotating = "BEGIN; " + rename + "; INSERT INTO filler VALUES (REPEAT('x', 5000)); COMMIT"
	)
	// outlast holds the commit for longer than an idle server is given, or until the product has confirmed it.
	outlast := func(r *rig, confirmed func() error) {
		polls := func() int { return len(r.mysqlProxy.Queries(fenceQuery)) }
		before := polls()
		r.until(func() error {
			if polls() > before+60 {
				return nil
			}
			return confirmed()
		})
	}
	snapshotFile := func(r *rig) (file string) {
		r.must(r.db.QueryRowContext(r.ctx, "SHOW STATUS LIKE 'Binlog_snapshot_file'").Scan(new(string), &file))
		return file
	}

	t.Run("the commit rotates", func(t *testing.T) {
		r := prepare(t)
		r.start("run")
		r.wait()
		release := r.holdCommit(rotating)
		outlast(r, func() error {
			if at := r.status().Checkpoint.File; at != snapshotFile(r) {
				return fmt.Errorf("the checkpoint is still in %s", at)
			}
			return nil
		})
		release()
		r.wait()
		r.equal("items", itemsOracle)
	})
	t.Run("the first position", func(t *testing.T) {
		r := prepare(t)
		release := r.holdCommit(rotating)
		r.start("run")
		outlast(r, r.snapshotDone)
		release()
		r.wait()
		r.equal("items", itemsOracle)
	})
	t.Run("FLUSH BINARY LOGS", func(t *testing.T) {
		r := prepare(t)
		r.start("run")
		r.wait()
		first, readEarly := snapshotFile(r), r.writtenAgain("items", "2")
		release := r.holdCommit(rename)
		// One read goes ahead of a slow fence. A second would mean that the fence had passed.
		r.until(readEarly)
		readAgain := r.writtenAgain("items", "2")
		r.untilFencedOr(readAgain)
		flushed := make(chan error, 1)
		go func() {
			_, err := r.db.ExecContext(r.ctx, "FLUSH BINARY LOGS")
			flushed <- err
		}()
		r.until(func() error {
			if snapshotFile(r) == first {
				return errors.New("the log has not rotated")
			}
			return nil
		})
		outlast(r, readAgain)
		release()
		r.must(<-flushed)
		r.wait()
		r.equal("items", itemsOracle)
	})
	t.Run("every commit rotates", func(t *testing.T) {
		r := prepare(t)
		r.exec("INSERT INTO items (id, name) SELECT seq, 'old' FROM seq_4_to_300")
		r.start("run")
		r.wait()
		for id := 1; id <= 300; id++ {
			r.exec(fmt.Sprintf("BEGIN; UPDATE items SET name = 'new' WHERE id = %d; INSERT INTO filler VALUES (REPEAT('x', 5000)); COMMIT", id))
		}
		r.wait()
		r.equal("items", itemsOracle)
		r.onlySnapshotRan()
	})
}
