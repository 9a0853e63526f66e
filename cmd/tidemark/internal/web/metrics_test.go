package web

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/cause"
)

func TestTwoCausesWithTheSameLabelsAreOneSeries(t *testing.T) {
	view := healthy()
	for _, detail := range []string{"items-000001 waits", "items-000002 waits"} {
		view.status.Causes = append(view.status.Causes, cause.New(cause.Lagging, time.Now(), detail, "wait").Of("items"))
	}
	answers(t, handlerFor(view, ""), "GET /metrics", "", 200, `tidemark_cause{code="lagging",index="items"`)
}
