package main

import (
	"errors"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/internal/model"
)

const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
	// exitIncomplete: the command ran, but differences or failed documents remain.
	exitIncomplete = 3
)

var errDifferences = errors.New("the index differs from MySQL")

func exitStatus(err error) int {
	_, misconfigured := errors.AsType[*model.ConfigError](err)
	switch {
	case err == nil:
		return exitDone
	case misconfigured, model.IsError[*model.LoginError](err):
		return exitUsage
	case errors.Is(err, model.ErrPaused), errors.Is(err, tidemark.ErrFailedDocuments), errors.Is(err, errDifferences), errors.Is(err, errNotApplied):
		return exitIncomplete
	default:
		return exitFailed
	}
}
