//go:build mysql57

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/tidemark/tidemark/testenv"
)

func TestMySQL57Scripts(t *testing.T) { runScripts(t, filepath.Join("testdata", "mysql57")) }

func TestMySQL57Fixes(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{server: privateMySQL(t, testenv.MySQLOptions{Args: []string{"--binlog-format=STATEMENT"}})})
	r.createItems(1)
	r.configure(itemsIndex)
	r.applyFixes(r.check(0, "warning mysql binlog: binlog_format is STATEMENT"))
	r.check(0, "ok mysql binlog")
}
