package apply

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// All indexes share a partition, so one whose writes do not get through would hold up the rest. After
// refusalPatience without progress, its sink tells the leader, who treats the index as blocked.
const (
	refusalPatience = 2 * time.Second
	// A report that cannot be stored in this time is about the whole cluster, not about one index.
	refusalReportTimeout = time.Second
)

// itemsRejected is the error of a request that the cluster answered, but did not write all of.
type itemsRejected struct{ index, reason string }

func (e *itemsRejected) Error() string { return e.index + ": " + e.reason }

// reportRefusal follows an attempt that failed. It tells the leader if the fault can be laid at the index.
func (s *Sink) reportRefusal(ctx context.Context, b *batch, failure error) {
	if !s.shared || len(b.pending) == 0 || time.Since(b.advanced) < refusalPatience {
		return
	}
	report := model.Refusal{Index: b.pending[0].Index, Reason: failure.Error()}
	if rejected, ok := errors.AsType[*itemsRejected](failure); ok {
		report.Reason = rejected.reason
	} else if !errors.Is(failure, context.DeadlineExceeded) {
		return
	}
	b.advanced = time.Now()
	s.tellLeader(ctx, report)
}

func (s *Sink) tellLeader(ctx context.Context, report model.Refusal) {
	brief, cancel := context.WithTimeout(ctx, refusalReportTimeout)
	defer cancel()
	if err := s.config.Inbox.ReportRefusal(brief, report); err != nil && ctx.Err() == nil {
		s.config.Log.Warn("cannot tell the leader that an index takes no writes", "index", report.Index, "error", err)
	}
}
