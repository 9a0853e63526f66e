//go:build full

package capture

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// Rows reach the replica with times that are further back than the overlap.
func TestPollingWaitsForAReplica(t *testing.T) {
	t.Parallel()
	r := newReplicated(t)
	r.SelectOnly()
	untilReplicated(r.Rig, r.replica)
	r.Configure(rig.AnyPort + rig.ItemsIndex + "mysql: {mode: poll}\nscan: {poll_interval: 100ms, safety_margin: 1s, overlap: 1s}\nstall_after: 5s")
	r.grantMonitoring()
	d := r.Start("run")
	r.Wait()
	r.onReplica("STOP REPLICA IO_THREAD")
	r.RenameItem(1)
	d.UntilAnswers("/healthz", 503, "has stopped receiving")
	r.onReplica("START REPLICA")
	r.Wait()
	r.Equal("items", rig.ItemsOracle)
	onlySnapshotRan(r.Rig)
}
