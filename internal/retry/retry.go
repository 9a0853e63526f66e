// Package retry repeats what may succeed later.
package retry

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/tidemark/tidemark/internal/model"
)

// temporary is true of every error not known to be otherwise, because waiting loses nothing.
func temporary(err error) bool {
	return !model.EndsTerm(err) && !model.NeedsOperator(err) && !model.IsError[*model.RowError](err) &&
		!errors.Is(err, model.ErrBatchTooLarge) && !errors.Is(err, model.ErrNotSearchable)
}

// NewBackOff returns pauses that grow to a few seconds and never run out.
func NewBackOff() *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(50*time.Millisecond),
		backoff.WithMaxInterval(3*time.Second),
		backoff.WithMaxElapsedTime(0),
	)
}

// Do runs attempt until it succeeds, fails for good or ctx ends. It logs the
// first failure, and then one every few seconds.
func Do(ctx context.Context, log *slog.Logger, what string, attempt func() error) error {
	var logged time.Time
	return backoff.RetryNotify(func() error {
		err := attempt()
		if err != nil && !temporary(err) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(NewBackOff(), ctx), func(err error, _ time.Duration) {
		if time.Since(logged) > 5*time.Second {
			logged = time.Now()
			log.Warn("cannot "+what+"; trying again", "error", err)
		}
	})
}

// Value is Do for an attempt that has a result.
func Value[T any](ctx context.Context, log *slog.Logger, what string, attempt func() (T, error)) (T, error) {
	var value T
	err := Do(ctx, log, what, func() (err error) {
		value, err = attempt()
		return err
	})
	return value, err
}
