package health

import (
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// ofVectors gives the backlog of the generation that serves searches, and of one that is to.
func (j judge) ofVectors(alias string) []cause.Cause {
	for _, g := range j.doc.Generations {
		p := g.Pending
		if g.Alias != alias || p.Documents == 0 || !j.led || state.Incomplete(g) != nil || g.Role != model.Live && !j.State.IsTakingAlias(g.Index()) {
			continue
		}
		detail := fmt.Sprintf("%s has documents that wait for a vector: %d", g.Index(), p.Documents)
		const meanwhile = "; their other fields are up to date, and the vectors follow by themselves"
		switch {
		case p.Error != "" && time.Since(p.FailingSince) >= briefOutage:
			return one(cause.EmbeddingsStalled, p.FailingSince, detail+"; "+p.Error, "check the model's server"+meanwhile)
		case time.Since(p.Advanced) > j.Tuning.StallAfter:
			return one(cause.EmbeddingsStalled, p.Advanced, detail+"; none has come lately", "check the model's server, and the logs of the processes that capture"+meanwhile)
		case p.Error != "":
			detail += "; " + p.Error
		}
		return one(cause.EmbeddingsPending, p.Since, detail, "wait; if it keeps growing, look at the model's speed and at max_texts_per_second")
	}
	return nil
}
