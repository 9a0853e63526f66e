package pipeline

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
)

// TableWork counts one table's changes, and the documents that were read, written and spared for them.
type TableWork = model.TableWork

// workReportInterval is longer than a leader leaves its own process's counts unstored.
const workReportInterval = 3 * time.Second

// Work returns the node's own counts for a generation's index, by table.
func (n *Node) Work(index string) map[string]TableWork { return n.sinks.Counters.Work.Total(index) }

// reportWork sends the leader the counts of a process that writes or captures for it, until ctx ends.
func (n *Node) reportWork(ctx context.Context) {
	counters := &n.sinks.Counters.Work
	for async.Sleep(ctx, workReportInterval) == nil {
		if counters.UnreportedFor() < workReportInterval {
			continue
		}
		if err := n.inbox.ReportWork(ctx, n.id, counters.TakeUnreported); err != nil && ctx.Err() == nil {
			n.options.Log.Warn("cannot send the leader this process's counts, so `tidemark status` lacks some", "error", err)
		}
	}
}
