//go:build mysql57

package capture

import (
	"path/filepath"
	"testing"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/e2e/internal/script"
)

func TestMySQL57Scripts(t *testing.T) { script.Run(t, filepath.Join("testdata", "mysql57")) }

func TestMySQL57Fixes(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Server: rig.PrivateMySQL(t, testenv.MySQLOptions{Args: []string{"--binlog-format=STATEMENT"}})})
	r.CreateItems(1)
	r.Configure(rig.ItemsIndex)
	r.ApplyFixes(r.Check(0, "warning mysql binlog: binlog_format is STATEMENT"))
	r.Check(0, "ok mysql binlog")
}
