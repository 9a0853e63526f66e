package job

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
	"github.com/tidemark/tidemark/watermark"
)

// recountInterval is how often a scan asks again how many rows there are, since a table may grow while it is read.
const recountInterval = 15 * time.Second

// beginScan is begin for a job that reads all of a plan's rows.
func (w *worker) beginScan(ctx context.Context, plan model.Plan) {
	w.scanned, w.recounted = plan, time.Now()
	w.begin(target.Recount(ctx, plan, w.env.Log))
}

// keepTotal is called for each page. It costs nothing until the scan is near the end that was expected.
func (w *worker) keepTotal(ctx context.Context) {
	if w.scanned == nil || w.progress.Cursor.Phase == watermark.Finished || time.Since(w.recounted) < recountInterval || w.progress.Rows < w.scanned.Estimate()*3/4 {
		return
	}
	total := target.Recount(ctx, w.scanned, w.env.Log)
	w.recounted = time.Now()
	w.env.Lease.With(func(s *state.State) { s.NoteTotal(w.job.ID, total) })
}
