//go:build full

package capture

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestMoveToAReplicaNeedsNoPerson(t *testing.T) {
	t.Parallel()
	r := newReplicated(t)
	replicaURL := r.MySQLURL
	_, after, _ := strings.Cut(replicaURL, "@")
	address, _, _ := strings.Cut(after, "/")
	primaryURL := strings.Replace(replicaURL, address, r.primary.Addr(), 1)
	for _, mode := range []string{"binlog", "poll"} {
		r.Where = mode + ": "
		r.onReplica("STOP REPLICA")
		r.RenameItem(1)
		r.Configuref("mysql: {mode: %s, url: %q}\n%s", mode, primaryURL, rig.ItemsIndex)
		leader := r.Start("run")
		r.Wait()

		r.Configuref("mysql: {mode: %s, url: %q}\n%s", mode, replicaURL, rig.ItemsIndex)
		successor := r.Start("run")
		successor.UntilLogged("which is behind it", 1)
		leader.MustStop()
		successor.UntilLogged("not leading just now", 1)
		r.Equal("items", rig.ItemsOracle)
		r.RenameItem(2)
		r.onReplica("START REPLICA")
		untilReplicated(r.Rig, r.replica)
		r.Tidemark("wait", "--reconcile")
		r.Equal("items", rig.ItemsOracle)
		successor.MustStop()
	}
}
