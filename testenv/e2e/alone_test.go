//go:build full

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tidemark/tidemark/testenv"
)

// TestScriptsAlone runs, one at a time and on a server of their own, the scripts whose statements
// can cost any pipeline on that server a reconcile.
func TestScriptsAlone(t *testing.T) {
	t.Parallel()
	server := privateMySQL(t, testenv.MySQLOptions{})
	eachScript(t, filepath.Join("testdata", "alone"), func(t *testing.T, _ []string, test func(r *rig)) {
		test(newRig(t, setup{server: server}))
	})
	t.Run("imported_unlogged", func(t *testing.T) { importsUnlogged(newRig(t, setup{server: server})) })
}

// importsUnlogged puts back an earlier copy of a table's file, which has other values and a row fewer.
func importsUnlogged(r *rig) {
	r.exec("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0), (2, 0)")
	r.configure("indexes: {t: {table: t}}")
	admin := r.session()
	run := func(statements string) {
		_, err := admin.ExecContext(r.ctx, statements)
		r.must(err)
	}
	var folder string
	r.must(admin.QueryRowContext(r.ctx, "SELECT @@datadir").Scan(&folder))
	file := filepath.Join(folder, r.id, "t.ibd")
	run("FLUSH TABLES t FOR EXPORT")
	backup, err := os.ReadFile(file)
	r.must(err)
	run("UNLOCK TABLES; UPDATE t SET v = 1; INSERT INTO t VALUES (3, 1)")

	r.start("run")
	r.wait()
	run("SET sql_log_bin = 0; ALTER TABLE t DISCARD TABLESPACE")
	r.must(os.WriteFile(file, backup, 0o600))
	run("ALTER TABLE t IMPORT TABLESPACE")
	r.wait()
	r.equal("t", "SELECT id, JSON_OBJECT('id', id, 'v', 0) FROM t")
}
