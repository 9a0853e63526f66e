package tidemark

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source"
)

// checkLimit keeps a silent MySQL, or a table under DDL, from holding up a start.
// Each index adds checkLimitPerIndex.
const (
	checkLimit         = 30 * time.Second
	checkLimitPerIndex = 200 * time.Millisecond
)

// Check tests the servers, their settings, the privileges and the definitions,
// builds a sample of documents, and returns every finding. It changes nothing.
func (p *Pipeline) Check(ctx context.Context) []model.Finding {
	whole := source.CheckOptions{Following: true, Sample: true}
	selected, err := p.Selected(ctx)
	if err != nil {
		return append(p.check(ctx, true, p.config.Indexes, whole), p.unexpanded(err)...)
	}
	p = selected
	// The models come last, when the lengths that the indexes have are known. A start asks no model, and runs without one.
	return slices.Concat(p.check(ctx, true, p.config.Indexes, whole), p.node.CheckDatabases(ctx), p.checkEmbedders(ctx))
}

func (p *Pipeline) checkEmbedders(ctx context.Context) []model.Finding {
	ctx, cancel := context.WithTimeout(ctx, checkLimit)
	defer cancel()
	return p.embedders.Check(ctx)
}

// check tries only the planned definitions on MySQL.
func (p *Pipeline) check(ctx context.Context, usesMySQL bool, planned map[string]model.Definition, options source.CheckOptions) []model.Finding {
	var ofMySQL, ofKafka []model.Finding
	var kafka sync.WaitGroup
	if p.transport != nil {
		kafka.Go(func() { ofKafka = p.checkKafka(ctx) })
	}
	var fields map[string][]model.Field
	if usesMySQL {
		ofMySQL, fields = p.checkMySQL(ctx, planned, options)
	}
	ofCluster := p.cluster.Checker.Check(ctx, p.config.Indexes, fields)
	kafka.Wait()
	return slices.Concat(ofMySQL, ofKafka, ofCluster)
}

func (p *Pipeline) checkMySQL(ctx context.Context, planned map[string]model.Definition, options source.CheckOptions) ([]model.Finding, map[string][]model.Field) {
	limit := checkLimit + time.Duration(len(planned))*checkLimitPerIndex
	if options.Sample {
		limit += source.SampleLimit
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return p.database.Check(ctx, planned, options)
}

// checkAtStart logs the findings, and returns the problems that only a check
// can see. The run itself judges the others: it waits for a server that is
// down, and serves an index by its stored definition whatever the file says.
func (p *Pipeline) checkAtStart(ctx context.Context, duties pipeline.Duties) error {
	var problems []error
	// Planning every shard would double the time to start, and the first term says the same.
	planned := maps.Clone(p.config.Indexes)
	maps.DeleteFunc(planned, func(_ string, d model.Definition) bool { return len(d.Tables) > 0 })
	for _, f := range p.check(ctx, duties.Capture, planned, source.CheckOptions{Following: true}) {
		if ctx.Err() != nil {
			return nil
		}
		level := slog.LevelDebug
		switch {
		case f.Severity == model.Warning:
			level = slog.LevelWarn
		case f.Severity != model.Problem:
		case f.Tolerated:
			level = slog.LevelError
		default:
			problems = append(problems, model.Misconfigured(f.Subject, "%s", strings.TrimSuffix(f.Seen+"; "+f.Fix, "; ")))
		}
		p.node.Announce(ctx, level, f)
	}
	return errors.Join(problems...)
}
