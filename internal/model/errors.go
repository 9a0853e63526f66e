package model

import (
	"errors"
	"fmt"
	"net"
	"strings"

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
	// ErrLocked means that a read gave way to someone else's lock.
	ErrLocked = errors.New("a table is locked")
	// ErrNotSearchable means that the index cannot find documents by a field.
	ErrNotSearchable = errors.New("the field is not searchable")
	// ErrDeposed ends a term whose lease is lost.
	ErrDeposed = errors.New("another process has taken the lease")
)

// ConfigError is a mistake in the configuration or the command.
type ConfigError struct {
	// Key is the configuration key at fault, if there is one.
	Key string
	// Problem gives the cause and the fix.
	Problem string
	// Fix is the end of Problem that says what to do, if that is known apart.
	Fix string
}

// Cause is the first half of a ConfigError.
type Cause struct{ key, text string }

// Mistake begins a ConfigError whose cause and fix a Finding can show apart.
func Mistake(key, format string, args ...any) Cause { return Cause{key, fmt.Sprintf(format, args...)} }

// Fix completes the ConfigError.
func (c Cause) Fix(format string, args ...any) error {
	fix := fmt.Sprintf(format, args...)
	return &ConfigError{Key: c.key, Problem: c.text + "; " + fix, Fix: fix}
}

// AtKey returns err as a mistake in the given key, and keeps its fix.
func AtKey(key string, err error) error {
	if mistake, ok := errors.AsType[*ConfigError](err); ok {
		return &ConfigError{Key: key, Problem: mistake.Problem, Fix: mistake.Fix}
	}
	return Misconfigured(key, "%v", err)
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

// LoginError is a refused password or certificate. It is a ConfigError too, unless the server has
// accepted this process before: then it is waited out, since a new server may not be ready yet.
type LoginError struct {
	// Key is where the configuration gives the login, and Fix what to do about it.
	Key, Fix       string
	AcceptedBefore bool
	Err            error
}

// Rotated returns the LoginError of a password that worked earlier in this process.
func Rotated(key string, err error) error {
	return &LoginError{Key: key, Err: err, AcceptedBefore: true,
		Fix: "this login worked before, so its password or key has probably been rotated; put the new one in its file, or restart Tidemark with it"}
}

func (e *LoginError) Error() string { return e.mistake().Error() }

func (e *LoginError) mistake() error { return Mistake(e.Key, "%v", e.Err).Fix("%s", e.Fix) }

func (e *LoginError) Unwrap() []error {
	if e.AcceptedBefore {
		return []error{e.Err}
	}
	return []error{e.mistake(), e.Err}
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

// ErrPaused means that an index takes no writes because too many have failed.
var ErrPaused = errors.New("paused after too many failures")

// PausedError is ErrPaused with its cause.
type PausedError string

func (e PausedError) Error() string { return string(e) }
func (PausedError) Unwrap() error   { return ErrPaused }

// Replan returns ErrReplan with its cause.
func Replan(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrReplan, fmt.Sprintf(format, args...))
}

// IsError reports whether err is or wraps a T.
func IsError[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}

// NeedsOperator reports whether err lasts until a person acts.
func NeedsOperator(err error) bool { return IsError[*ConfigError](err) || IsError[*FatalError](err) }

// RefusesCertificate reports a TLS alert about our certificate. It reads the
// alert's text, because crypto/tls exports no type for one.
func RefusesCertificate(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate")
}

// EndsTerm reports whether err is the leader's trouble, not a request's or a job's.
func EndsTerm(err error) bool {
	return errors.Is(err, ErrReplan) || errors.Is(err, ErrEventsLost) || errors.Is(err, ErrDeposed) || errors.Is(err, watermark.ErrEpochSpent)
}

// AnsweredError is an error that can tell whether the cluster is done with the request.
type AnsweredError interface {
	error
	Answered() bool
}
