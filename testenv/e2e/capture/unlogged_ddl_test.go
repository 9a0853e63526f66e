package capture

import (
	"path/filepath"
	"testing"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/e2e/internal/script"
)

// TestScriptsSerial runs, in turn and on a server of their own, the scripts that drop tables with the binlog off.
// That costs a reconcile to a pipeline on the same server whose table has just been altered.
func TestScriptsSerial(t *testing.T) {
	t.Parallel()
	options, err := testenv.DefaultMySQLOptions()
	if err != nil {
		t.Fatal(err)
	}
	server := rig.PrivateMySQL(t, options)
	script.Each(t, filepath.Join("testdata", "serial"), func(t *testing.T, names []string, test func(r *rig.Rig)) {
		for _, name := range rig.ModesToRun(names) {
			t.Run(name, func(t *testing.T) {
				s := rig.Mode(t, name)
				s.Server = server
				if s.GTID {
					s.Server = rig.PrivateMySQL(t, testenv.MySQLOptions{GTID: true})
				}
				test(rig.New(t, s))
			})
		}
	})
}
