//go:build full

package capture

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// The faults take turns, since a server costs more than any of them.
func TestBinlogLostOrInterrupted(t *testing.T) {
	t.Parallel()
	server := rig.PrivateMySQL(t, testenv.MySQLOptions{})
	r := rig.New(t, rig.Setup{Server: server, Limit: 5 * time.Minute})
	r.CreateItems(20)
	r.Configure(rig.ItemsIndex)
	d := r.Start("run")
	r.Wait()
	whileStopped := func(fault func()) func() {
		return func() {
			d.MustStop()
			fault()
			d = r.Start("run")
		}
	}

	survives(r, "restart", noFullPass, func() {
		r.RenameItem(1)
		r.Must(server.Stop())
		r.Must(server.Start(r.Ctx))
		r.RenameItem(2)
	})
	survives(r, "crash with a prepared XA transaction", noFullPass, func() {
		r.Must(execAlone(r, server, "XA START 'a'; UPDATE items SET name = 'xa' WHERE id = 3; XA END 'a'; XA PREPARE 'a'"))
		r.Must(execAlone(r, server, "XA START 'b'; DELETE FROM items WHERE id = 4; XA END 'b'; XA PREPARE 'b'"))
		r.RenameItem(5)
		r.Wait()
		d.MustStop()
		r.Must(server.Kill())
		r.Must(server.Start(r.Ctx))
		d = r.Start("run")
		r.Wait()
		r.Exec("XA COMMIT 'a'; XA ROLLBACK 'b'")
	})
	survives(r, "purge", aReconcile, whileStopped(func() {
		r.Exec("DELETE FROM items WHERE id = 6; FLUSH BINARY LOGS")
		r.Until(func() error { // a file that was in use a moment ago is spared
			r.Exec("PURGE BINARY LOGS BEFORE NOW() + INTERVAL 1 DAY")
			if files := binlogFiles(r); files > 1 {
				return fmt.Errorf("%d files are left", files)
			}
			return nil
		})
	}))
	survives(r, "reset to a shorter log", aReconcile, whileStopped(func() {
		r.RenameItem(7)
		resetBinlog(r, "")
	}))
	survives(r, "an XA transaction that was prepared before the position", aReconcile, func() {
		r.Must(execAlone(r, server, "CREATE TABLE other (id INT); XA START 'c'; INSERT INTO other VALUES (1); XA END 'c'; XA PREPARE 'c'"))
		r.Wait()
		whileStopped(func() { r.Exec("XA COMMIT 'c'") })()
	})
	const outgrow = "UPDATE items SET name = LEFT(SHA2(name, 256), 32) WHERE id > 10;"
	survives(r, "reset to a longer file of the same name", aReconcile, whileStopped(func() {
		r.RenameItem(8)
		resetBinlog(r, "")
		r.Exec(strings.Repeat(outgrow, 5))
	}))
	// MariaDB refuses a reset while its log is being read.
	if r.ServerIs("mysql") {
		survives(r, "reset under the reader", aReconcile, func() {
			resetBinlog(r, "")
			r.RenameItem(9)
			r.Exec(strings.Repeat(outgrow, 20))
		})
	}
	survives(r, "reset to file 999999", aReconcile, whileStopped(func() { resetBinlog(r, "TO 999999") }))
	survives(r, "file 1000000", noFullPass, func() {
		r.RenameItem(1)
		r.Exec("FLUSH BINARY LOGS")
		r.RenameItem(2)
		r.Wait()
		whileStopped(func() { r.RenameItem(3) })()
	})
	if file := r.Status().Checkpoint.File; !strings.HasSuffix(file, ".1000000") {
		r.Failf("the checkpoint is in %s", file)
	}
}
