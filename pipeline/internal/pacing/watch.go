package pacing

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
)

// watch is what Run knows of the cluster's searches.
type watch struct {
	*Pacer
	cluster model.SearchWatcher
	log     *slog.Logger
	// searches is the last count of the users', or nil.
	searches *int64
	// warm is set if the last step was observed too.
	warm bool
}

// observe takes one step's time. What the cluster does not answer is left out, since no job should stop for that.
func (w *watch) observe(ctx context.Context, served []string) {
	length := step
	if !w.warm {
		w.countSearches(ctx, served)
		if !w.HasUsers() {
			length = firstLook
		}
	}
	w.warm = true
	for end := time.Now().Add(length); time.Now().Before(end) && async.Sleep(ctx, probeInterval) == nil; {
		if w.HasUsers() {
			w.probe(ctx, served[0])
		}
	}
	w.countSearches(ctx, served)
}

// report logs a step that is about to end.
func (w *watch) report() {
	w.mu.Lock()
	allowed, now := w.controller.allowed(), w.timings.typical()
	w.mu.Unlock()
	if allowed != unlimited {
		w.log.Debug("pacing jobs", "window", float64(allowed), "change", now[liveChanges], "search", now[searches])
	}
}

func (w *watch) probe(ctx context.Context, index string) {
	ctx, cancel := context.WithTimeout(ctx, step)
	defer cancel()
	began := time.Now()
	if err := w.cluster.Probe(ctx, index); err != nil && !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		w.log.Debug("cannot time a search", "error", err)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timings.add(searches, time.Since(began))
}

func (w *watch) countSearches(ctx context.Context, served []string) {
	ctx, cancel := context.WithTimeout(ctx, step)
	defer cancel()
	count, err := w.cluster.CountSearches(ctx, served)
	if err != nil {
		w.log.Debug("cannot tell whether anyone searches", "error", err)
		return
	}
	// The count also falls, when a shard moves.
	if w.searches != nil && count > *w.searches {
		w.mu.Lock()
		w.noteUse()
		w.mu.Unlock()
	}
	w.searches = &count
}
