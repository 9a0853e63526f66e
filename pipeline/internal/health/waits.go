package health

import (
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// withWaits adds what single indexes wait for: to the pipeline's stall or lag if it has one, and
// otherwise as causes of their own. Any other cause of the pipeline explains them already.
func (j judge) withWaits(ofPipeline []cause.Cause) []cause.Cause {
	var own []cause.Cause
	for _, g := range j.doc.Generations {
		if g.Wait.Action == "" || g.Block.Cause != "" || state.Halted(g) != "" {
			continue
		}
		age := time.Since(g.Wait.Since)
		code := cause.Lagging
		if age > j.Tuning.StallAfter {
			code = cause.Stalled
		}
		detail := fmt.Sprintf("%s has waited %s to %s", g.Index(), age.Round(time.Second), g.Wait.Action)
		next := "look for locks and slow queries in MySQL, and for load on the cluster; it catches up by itself"
		own = append(own, cause.New(code, g.Wait.Since, detail, next).Of(g.Alias))
	}
	if len(ofPipeline) == 0 {
		return own
	}
	if c := &ofPipeline[0]; len(own) > 0 && (c.Code == cause.Stalled || c.Code == cause.Lagging) {
		c.Detail += ": " + own[0].Detail
	}
	return ofPipeline
}
