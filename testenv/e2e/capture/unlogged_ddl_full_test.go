//go:build full

package capture

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/e2e/internal/script"
)

// TestScriptsAlone runs, one at a time and on a server of their own, the scripts whose statements
// can cost any pipeline on that server a reconcile.
func TestScriptsAlone(t *testing.T) {
	t.Parallel()
	server := rig.PrivateMySQL(t, testenv.MySQLOptions{})
	script.Each(t, filepath.Join("testdata", "alone"), func(t *testing.T, _ []string, test func(r *rig.Rig)) {
		test(rig.New(t, rig.Setup{Server: server}))
	})
	t.Run("imported_unlogged", func(t *testing.T) { importsUnlogged(rig.New(t, rig.Setup{Server: server})) })
}

// importsUnlogged puts back an earlier copy of a table's file, which has other values and a row fewer.
func importsUnlogged(r *rig.Rig) {
	r.Exec("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0), (2, 0)")
	r.Configure("indexes: {t: {table: t}}")
	admin := r.Session()
	run := func(statements string) {
		_, err := admin.ExecContext(r.Ctx, statements)
		r.Must(err)
	}
	var folder string
	r.Must(admin.QueryRowContext(r.Ctx, "SELECT @@datadir").Scan(&folder))
	file := filepath.Join(folder, r.ID, "t.ibd")
	run("FLUSH TABLES t FOR EXPORT")
	backup, err := os.ReadFile(file)
	r.Must(err)
	run("UNLOCK TABLES; UPDATE t SET v = 1; INSERT INTO t VALUES (3, 1)")

	r.Start("run")
	r.Wait()
	run("SET sql_log_bin = 0; ALTER TABLE t DISCARD TABLESPACE")
	r.Must(os.WriteFile(file, backup, 0o600))
	run("ALTER TABLE t IMPORT TABLESPACE")
	r.Wait()
	r.Equal("t", "SELECT id, JSON_OBJECT('id', id, 'v', 0) FROM t")
}
