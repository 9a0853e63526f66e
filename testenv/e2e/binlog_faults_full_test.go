//go:build full

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
)

// The faults take turns, since a server costs more than any of them.
func TestBinlogLostOrInterrupted(t *testing.T) {
	t.Parallel()
	server := privateMySQL(t, testenv.MySQLOptions{})
	r := newRig(t, setup{server: server, limit: 5 * time.Minute})
	r.createItems(20)
	r.configure(itemsIndex)
	d := r.start("run")
	r.wait()
	whileStopped := func(fault func()) func() {
		return func() {
			d.stop()
			fault()
			d = r.start("run")
		}
	}

	r.survives("restart", noFullPass, func() {
		r.renameItem(1)
		r.must(server.Stop())
		r.must(server.Start(r.ctx))
		r.renameItem(2)
	})
	r.survives("crash with a prepared XA transaction", noFullPass, func() {
		r.must(r.execAlone(server, "XA START 'a'; UPDATE items SET name = 'xa' WHERE id = 3; XA END 'a'; XA PREPARE 'a'"))
		r.must(r.execAlone(server, "XA START 'b'; DELETE FROM items WHERE id = 4; XA END 'b'; XA PREPARE 'b'"))
		r.renameItem(5)
		r.wait()
		d.stop()
		r.must(server.Kill())
		r.must(server.Start(r.ctx))
		d = r.start("run")
		r.wait()
		r.exec("XA COMMIT 'a'; XA ROLLBACK 'b'")
	})
	r.survives("purge", aReconcile, whileStopped(func() {
		r.exec("DELETE FROM items WHERE id = 6; FLUSH BINARY LOGS")
		r.until(func() error { // a file that was in use a moment ago is spared
			r.exec("PURGE BINARY LOGS BEFORE NOW() + INTERVAL 1 DAY")
			if files := r.binlogFiles(); files > 1 {
				return fmt.Errorf("%d files are left", files)
			}
			return nil
		})
	}))
	r.survives("reset to a shorter log", aReconcile, whileStopped(func() {
		r.renameItem(7)
		r.resetBinlog("")
	}))
	r.survives("an XA transaction that was prepared before the position", aReconcile, func() {
		r.must(r.execAlone(server, "CREATE TABLE other (id INT); XA START 'c'; INSERT INTO other VALUES (1); XA END 'c'; XA PREPARE 'c'"))
		r.wait()
		whileStopped(func() { r.exec("XA COMMIT 'c'") })()
	})
	const outgrow = "UPDATE items SET name = LEFT(SHA2(name, 256), 32) WHERE id > 10;"
	r.survives("reset to a longer file of the same name", aReconcile, whileStopped(func() {
		r.renameItem(8)
		r.resetBinlog("")
		r.exec(strings.Repeat(outgrow, 5))
	}))
	// MariaDB refuses a reset while its log is being read.
	if r.serverIs("mysql") {
		r.survives("reset under the reader", aReconcile, func() {
			r.resetBinlog("")
			r.renameItem(9)
			r.exec(strings.Repeat(outgrow, 20))
		})
	}
	r.survives("reset to file 999999", aReconcile, whileStopped(func() { r.resetBinlog("TO 999999") }))
	r.survives("file 1000000", noFullPass, func() {
		r.renameItem(1)
		r.exec("FLUSH BINARY LOGS")
		r.renameItem(2)
		r.wait()
		whileStopped(func() { r.renameItem(3) })()
	})
	if file := r.status().Checkpoint.File; !strings.HasSuffix(file, ".1000000") {
		r.failf("the checkpoint is in %s", file)
	}
}
