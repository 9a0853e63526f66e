package pipeline

import (
	"context"
	"log/slog"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
)

var (
	// ErrReplan ends a leader's term because the server, the schema or the set
	// of generations is no longer the one that it planned for.
	ErrReplan = model.ErrReplan
	// ErrEventsLost means that published events may never reach a sink.
	ErrEventsLost = model.ErrEventsLost
	// ErrConflict means that someone else changed a stored document first.
	ErrConflict = model.ErrConflict
	// ErrBatchTooLarge asks the caller to read fewer documents at a time.
	ErrBatchTooLarge = model.ErrBatchTooLarge
	// ErrNotSearchable means that the index cannot find documents by a field.
	ErrNotSearchable = model.ErrNotSearchable
	// ErrPaused means that an index takes no writes because too many have failed.
	ErrPaused = model.ErrPaused
)

// Misconfigured returns a ConfigError.
func Misconfigured(key, format string, args ...any) error {
	return model.Misconfigured(key, format, args...)
}

// Retry runs attempt until it succeeds, fails for good or ctx ends. It logs
// the first failure, and then one every few seconds.
func Retry(ctx context.Context, log *slog.Logger, what string, attempt func() error) error {
	return retry.Do(ctx, log, what, attempt)
}
