package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/tidemark/tidemark/watermark"
)

var (
	// ErrReplan ends a leader's term because the server, the schema or the set
	// of generations is no longer the one that it planned for.
	ErrReplan = errors.New("planning again")
	// ErrEventsLost means that published events may never reach a sink.
	ErrEventsLost = errors.New("events were lost in Kafka")
	// ErrConflict means that someone else changed a stored document first.
	ErrConflict = errors.New("changed by another process")
	// ErrBatchTooLarge asks the caller to read fewer documents at a time.
	ErrBatchTooLarge = errors.New("the batch is too large")
	// ErrNotSearchable means that the index cannot find documents by a field.
	ErrNotSearchable = errors.New("the field is not searchable")

	errDeposed = errors.New("another process has taken the lease")
)

// ConfigError is a mistake in the configuration or the command.
type ConfigError struct {
	// Key is the configuration key at fault, if there is one.
	Key string
	// Problem gives the cause and the fix.
	Problem string
}

// Misconfigured returns a ConfigError.
func Misconfigured(key, format string, args ...any) error {
	return &ConfigError{Key: key, Problem: fmt.Sprintf(format, args...)}
}

func (e *ConfigError) Error() string {
	if e.Key == "" {
		return e.Problem
	}
	return e.Key + ": " + e.Problem
}

// EpochBehindError is the ErrEventsLost of a leader whose events the sinks drop,
// because they have seen a later epoch. The next term starts above that one.
type EpochBehindError struct{ Seen watermark.Epoch }

func (e *EpochBehindError) Error() string {
	return fmt.Sprintf("the sinks have seen epoch %d and drop the events of earlier ones", e.Seen)
}
func (e *EpochBehindError) Unwrap() error { return ErrEventsLost }

// FatalError is a fault that waiting will not cure.
type FatalError struct{ Err error }

func (e *FatalError) Error() string { return e.Err.Error() }
func (e *FatalError) Unwrap() error { return e.Err }

// RowError is a query that failed because of the data in some row.
type RowError struct{ Err error }

func (e *RowError) Error() string { return e.Err.Error() }
func (e *RowError) Unwrap() error { return e.Err }

func is[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}

func needsOperator(err error) bool { return is[*ConfigError](err) || is[*FatalError](err) }

// temporary is true of every error not known to be otherwise: when in doubt,
// waiting loses nothing.
func temporary(err error) bool {
	for _, final := range []error{
		ErrReplan, ErrEventsLost, ErrBatchTooLarge, ErrNotSearchable, errDeposed, watermark.ErrEpochSpent,
	} {
		if errors.Is(err, final) {
			return false
		}
	}
	return !needsOperator(err) && !is[*RowError](err)
}

func newBackOff() *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(50*time.Millisecond),
		backoff.WithMaxInterval(3*time.Second),
		backoff.WithMaxElapsedTime(0),
	)
}

// Retry runs attempt until it succeeds, fails for good or ctx ends. It logs
// the first failure, and then one every few seconds.
func Retry(ctx context.Context, log *slog.Logger, what string, attempt func() error) error {
	var logged time.Time
	return backoff.RetryNotify(func() error {
		err := attempt()
		if err != nil && !temporary(err) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(newBackOff(), ctx), func(err error, _ time.Duration) {
		if time.Since(logged) > 5*time.Second {
			logged = time.Now()
			log.Warn("cannot "+what+"; trying again", "error", err)
		}
	})
}

func retryValue[T any](ctx context.Context, log *slog.Logger, what string, attempt func() (T, error)) (T, error) {
	var value T
	err := Retry(ctx, log, what, func() (err error) {
		value, err = attempt()
		return err
	})
	return value, err
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// nudge wakes the reader of a channel with room for one, without blocking.
func nudge(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
