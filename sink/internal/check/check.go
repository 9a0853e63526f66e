// Package check finds what would keep a pipeline from using the cluster. It changes nothing there.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/format"
	"github.com/tidemark/tidemark/sink/internal/generation"
	"github.com/tidemark/tidemark/sink/internal/rest"
	"github.com/tidemark/tidemark/sink/internal/store"
)

// Checker reports on a pipeline's cluster, state index and generations.
type Checker struct {
	engine      *engine.Client
	generations *generation.Manager
	store       *store.Store
	pipeline    format.Pipeline
}

// New returns a pipeline's checker.
func New(e *engine.Client, generations *generation.Manager, state *store.Store, pipeline format.Pipeline) *Checker {
	return &Checker{e, generations, state, pipeline}
}

const (
	checkTimeout = 5 * time.Second
	// checksAtOnce is how many indexes are checked side by side.
	checksAtOnce = 8
)

// Check tests the connection, the user's privileges, and each index's name,
// settings and mappings. It changes nothing on the cluster. fields holds each
// alias's fields; an alias without any has its mappings left unchecked.
func (c *Checker) Check(ctx context.Context, indexes map[string]model.Definition, fields map[string][]model.Field) []model.Finding {
	surveying, stop := context.WithTimeout(ctx, checkTimeout/2)
	defer stop()
	if mistake, ok := errors.AsType[*model.ConfigError](c.engine.SurveyNodes(surveying)); ok {
		return []model.Finding{mistake.Finding()}
	}
	connection, stateErr := c.checkConnection(ctx)
	findings := []model.Finding{connection}
	if connection.Severity != model.Passed {
		return model.Tolerate(connection)
	}
	// The limit is on the time since the last index was done, because there may be hundreds.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(checkTimeout, func() { cancel(context.DeadlineExceeded) })
	defer stalled.Stop()
	aliases := slices.Sorted(maps.Keys(indexes))
	findings = append(findings, c.checkPrivileges(ctx, indexes)...)
	findings = append(findings, model.Tolerate(c.checkServerless(ctx)...)...)
	findings = append(findings, c.checkAliasClashes(indexes)...)

	// A run judges the state index and the indexes for itself.
	var ofState []model.Finding
	var state model.State
	if stateErr == nil {
		state, _, stateErr = c.store.State().Load(ctx)
	}
	switch subject := "elasticsearch state index"; {
	case stateErr == nil:
		ofState = append(ofState, model.NewFinding(model.Passed, subject, c.pipeline.StateIndex()+" is this pipeline's", ""))
		ofState = append(ofState, c.checkBlocks(ctx, subject, c.pipeline.StateIndex())...)
	case rest.HasCause(stateErr, rest.IndexNotFound):
		ofState = append(ofState, model.NewFinding(model.Passed, subject, c.pipeline.StateIndex()+" is free", ""))
		ofState = append(ofState, c.checkTemplate(ctx, subject, c.pipeline.StateIndex(), false)...)
	default:
		ofState = append(ofState, c.findingOf(subject, stateErr, "set another name in the configuration"))
	}
	findings = append(findings, model.Tolerate(ofState...)...)

	results := make([][]model.Finding, len(aliases))
	var checks errgroup.Group
	checks.SetLimit(checksAtOnce)
	for i, alias := range aliases {
		if ctx.Err() != nil && i >= checksAtOnce {
			results[i] = []model.Finding{c.findingOf("indexes", fmt.Errorf("%d more were not checked: %w", len(aliases)-i, context.Cause(ctx)), "")}
			break
		}
		checks.Go(func() error {
			defer stalled.Reset(checkTimeout)
			results[i] = append(c.checkName(ctx, alias, &state), c.checkDefinition(ctx, alias, indexes[alias], fields[alias], &state))
			results[i] = slices.Concat(results[i], checkOwnSettings(alias, indexes[alias]), c.checkGenerations(ctx, alias, &state, fields[alias], generation.RoutesAll(indexes[alias])))
			results[i] = slices.Concat(results[i], checkSearchable(alias, indexes[alias], fields[alias]), c.checkModelFields(ctx, alias, indexes[alias], fields[alias]))
			results[i] = slices.Concat(results[i], c.checkAliases(ctx, alias, indexes[alias]), c.checkPipelines(ctx, alias, indexes[alias], &state))
			for _, g := range state.Generations {
				if g.Alias == alias && g.Identity != "" {
					results[i] = append(results[i], c.checkBlocks(ctx, "indexes."+alias, g.Index())...)
				}
			}
			results[i] = model.Tolerate(results[i]...)
			return nil
		})
	}
	_ = checks.Wait() // a check reports through its findings
	return append(findings, slices.Concat(results...)...)
}

// findingOf tells a check that failed from one that could not run. fix is for a
// mistake in the configuration.
func (c *Checker) findingOf(subject string, err error, fix string) model.Finding {
	if mistake, ok := errors.AsType[*model.ConfigError](err); ok {
		return model.NewFinding(model.Problem, subject, mistake.Finding().Seen, cmp.Or(mistake.Fix, fix))
	}
	switch {
	case model.NeedsOperator(err):
		return model.NewFinding(model.Problem, subject, err.Error(), "run the release of Tidemark that last wrote the index, or delete the index")
	case rest.HasStatus(err, http.StatusForbidden):
		return model.NewFinding(model.Problem, subject, err.Error(), c.grantAdvice())
	}
	return model.Finding{Severity: model.Unchecked, Subject: subject, Seen: err.Error(), Fix: "run the check again once the cluster is healthy", Retry: true}
}
