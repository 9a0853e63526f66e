package target

import (
	"context"
	"log/slog"

	"github.com/tidemark/tidemark/internal/model"
)

// Recount returns the plan's estimate of its rows, brought up to date. It is only shown, so an older one will do if that fails.
func Recount(ctx context.Context, plan model.Plan, log *slog.Logger) int64 {
	if err := plan.Recount(ctx); err != nil && ctx.Err() == nil {
		log.Info("the number of rows is an older estimate", "cause", err)
	}
	return plan.Estimate()
}
