//go:build mariadb

package capture

import (
	"errors"
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// A rotation moves MariaDB's snapshot position past a commit that is not visible yet.
func TestMariaDBRotationUnderACommit(t *testing.T) {
	t.Parallel()
	server := semiSyncServer(t, false)
	prepare := func(t *testing.T) *rig.Rig {
		r := rig.New(t, rig.Setup{Server: server})
		r.CreateItems(3)
		r.Exec("CREATE TABLE filler (text TEXT); SET GLOBAL max_binlog_size = 4096; FLUSH BINARY LOGS")
		r.Configure(rig.ItemsIndex)
		return r
	}
	const (
		rename   = "UPDATE items SET name = LEFT(SHA2(name, 256), 32) WHERE id = 2"
		rotating = "BEGIN; " + rename + "; INSERT INTO filler VALUES (REPEAT('x', 5000)); COMMIT"
	)
	// outlast holds the commit for longer than an idle server is given, or until the product has confirmed it.
	outlast := func(r *rig.Rig, confirmed func() error) {
		polls := func() int { return len(r.MySQLProxy.Queries(rig.FenceQuery)) }
		before := polls()
		r.Until(func() error {
			if polls() > before+60 {
				return nil
			}
			return confirmed()
		})
	}
	snapshotFile := func(r *rig.Rig) (file string) {
		r.Must(r.DB.QueryRowContext(r.Ctx, "SHOW STATUS LIKE 'Binlog_snapshot_file'").Scan(new(string), &file))
		return file
	}

	t.Run("the commit rotates", func(t *testing.T) {
		r := prepare(t)
		r.Start("run")
		r.Wait()
		release := holdCommit(r, rotating)
		outlast(r, func() error {
			if at := r.Status().Checkpoint.File; at != snapshotFile(r) {
				return fmt.Errorf("the checkpoint is still in %s", at)
			}
			return nil
		})
		release()
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
	})
	t.Run("the first position", func(t *testing.T) {
		r := prepare(t)
		release := holdCommit(r, rotating)
		r.Start("run")
		outlast(r, snapshotDone(r))
		release()
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
	})
	t.Run("FLUSH BINARY LOGS", func(t *testing.T) {
		r := prepare(t)
		r.Start("run")
		r.Wait()
		first, readEarly := snapshotFile(r), writtenAgain(r, "items", "2")
		release := holdCommit(r, rename)
		// One read goes ahead of a slow fence. A second would mean that the fence had passed.
		r.Until(readEarly)
		readAgain := writtenAgain(r, "items", "2")
		untilFencedOr(r, readAgain)
		flushed := make(chan error, 1)
		go func() {
			_, err := r.DB.ExecContext(r.Ctx, "FLUSH BINARY LOGS")
			flushed <- err
		}()
		r.Until(func() error {
			if snapshotFile(r) == first {
				return errors.New("the log has not rotated")
			}
			return nil
		})
		outlast(r, readAgain)
		release()
		r.Must(<-flushed)
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
	})
	t.Run("every commit rotates", func(t *testing.T) {
		r := prepare(t)
		r.Exec("INSERT INTO items (id, name) SELECT seq, 'old' FROM seq_4_to_300")
		r.Start("run")
		r.Wait()
		for id := 1; id <= 300; id++ {
			r.Exec(fmt.Sprintf("BEGIN; UPDATE items SET name = 'new' WHERE id = %d; INSERT INTO filler VALUES (REPEAT('x', 5000)); COMMIT", id))
		}
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
		onlySnapshotRan(r)
	})
}
