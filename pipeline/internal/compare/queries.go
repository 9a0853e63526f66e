package compare

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// CountOrphans looks through the whole index for the documents that the running
// comparison would remove. It tells Found nothing, and leaves Progress alone.
func (c *Comparison) CountOrphans(ctx context.Context) (model.Report, error) {
	count := Comparison{
		Target: c.Target, Progress: &model.JobProgress{}, Pace: c.paceUnresumable, Pacer: c.Pacer, Log: c.Log,
		Found:    func(context.Context, []string) error { return nil },
		expected: c.expected, seed: c.seed,
	}
	// Only an ingest pipeline removes a document whose row is there.
	if len(c.expected.pipelines) == 0 {
		count.Progress.Cursor.Phase = watermark.Finished
	}
	if err := count.walkTable(ctx); err != nil {
		return model.Report{}, err
	}
	err := count.walkIndex(ctx)
	return count.Progress.Report, err
}

// Right follows Run. It returns those of ids whose documents are equal, or absent from both sides.
func (c *Comparison) Right(ctx context.Context, ids []string) ([]string, error) {
	suspects, _, err := c.look(ctx, model.Page{IDs: ids})
	wrong := make(map[string]bool, len(suspects))
	for _, s := range suspects {
		wrong[s.ID] = !s.unseen
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return wrong[id] }), err
}
