//go:build full

package e2e

import (
	"strings"
	"testing"
)

func TestMoveToAReplicaNeedsNoPerson(t *testing.T) {
	t.Parallel()
	r := newReplicated(t)
	replicaURL := r.mysqlURL
	_, after, _ := strings.Cut(replicaURL, "@")
	address, _, _ := strings.Cut(after, "/")
	primaryURL := strings.Replace(replicaURL, address, r.primary.Addr(), 1)
	for _, mode := range []string{"binlog", "poll"} {
		r.where = mode + ": "
		r.onReplica("STOP REPLICA")
		r.renameItem(1)
		r.configuref("mysql: {mode: %s, url: %q}\n%s", mode, primaryURL, itemsIndex)
		leader := r.start("run")
		r.wait()

		r.configuref("mysql: {mode: %s, url: %q}\n%s", mode, replicaURL, itemsIndex)
		successor := r.start("run")
		successor.untilLogged("which is behind it", 1)
		leader.stop()
		successor.untilLogged("not leading just now", 1)
		r.equal("items", itemsOracle)
		r.renameItem(2)
		r.onReplica("START REPLICA")
		r.untilReplicated(r.replica)
		r.tidemark("wait", "--reconcile")
		r.equal("items", itemsOracle)
		successor.stop()
	}
}
