package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/compare"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// A server that is silent must leave time to show the other's side.
const (
	findLimit = 4 * time.Second
	sideLimit = 10 * time.Second
)

// Inspect compares one document of the live generation with MySQL. A change that is on its way counts
// as a difference. If a side cannot be read, the verdict is unknown, and the other side is given alone.
func (n *Node) Inspect(ctx context.Context, alias, id string) (model.Inspection, error) {
	configured, err := n.Definition(alias)
	if err != nil {
		return model.Inspection{}, err
	}
	var served liveIndex
	indexErr := within(ctx, findLimit, func(ctx context.Context) (err error) {
		served, err = n.findLive(ctx, alias, configured)
		return err
	})
	known := indexErr == nil
	if !known {
		served.Generation = model.Generation{Alias: alias, Definition: configured.ForNewIndex()}
	}
	t := target.New(served.Generation, nil, n.options.Cluster, n.options.PageSize, n.options.Log)
	stored := make([]model.Stored, 1)
	var fetching sync.WaitGroup
	if known {
		fetching.Go(func() {
			indexErr = within(ctx, sideLimit, func(ctx context.Context) error {
				fetched, err := t.FetchOnce(ctx, []string{id})
				copy(stored, fetched)
				return err
			})
		})
	}
	var built builtDocument
	mysqlErr := within(ctx, sideLimit, func(ctx context.Context) (err error) {
		built, err = n.build(ctx, served, known, id)
		return err
	})
	fetching.Wait()

	var found model.Inspection
	switch {
	case refusesLogin(mysqlErr), refusesLogin(indexErr):
		return found, errors.Join(mysqlErr, indexErr)
	case mysqlErr == nil && indexErr == nil:
		err = within(ctx, sideLimit, func(ctx context.Context) (err error) {
			found, err = compare.Inspect(ctx, t, id, built.Document, stored[0])
			return err
		})
		// Only an ingest pipeline comes between a document that MySQL gives and one that the index should not have.
		if built.Body != nil && found.Reason == "" && (found.Verdict == "absent" || found.Verdict == string(model.Orphaned)) {
			found.Absence = &model.Absence{Exclusions: []model.Exclusion{{Kind: model.Dropped, Key: "ingest_pipeline"}}}
		}
	default:
		found, err = compare.Show(served.Definition, built.Document, stored[0])
		found.MySQLError, found.IndexError, found.ByFile = textOf(mysqlErr), textOf(indexErr), !known
	}
	if built.absence != nil {
		found.Absence, found.Filter = built.absence, filterOf(built.absence.Exclusions)
	}
	if err == nil && indexErr == nil {
		found.Failure, err = n.failureOf(ctx, t.Index, id)
	}
	return found, err
}

// builtDocument is MySQL's side. absence is nil unless MySQL has no document.
type builtDocument struct {
	model.Document
	absence *model.Absence
}

// build makes one attempt. Unless the generation is known, the cluster cannot say what the pipeline has read before.
func (n *Node) build(ctx context.Context, served liveIndex, known bool, id string) (built builtDocument, err error) {
	if known {
		if err := n.Admit(ctx); err != nil {
			return built, err
		}
	}
	source, err := n.options.Database.Connect(ctx, served.checkpoint)
	if err != nil {
		return built, err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	plan, err := source.Plan(ctx, served.Alias, served.Definition)
	if err == nil && known {
		err = n.recallShards(ctx, served.Generation, plan)
	}
	if err != nil {
		return built, err
	}
	documents, err := plan.Read(ctx, []string{id})
	switch {
	case model.IsError[*model.RowError](err):
		return builtDocument{Document: model.Document{Failure: err.Error()}}, nil
	case err != nil:
		return built, err
	case documents[0].Unknown != "":
		return built, errors.New(documents[0].Unknown)
	}
	built.Document = documents[0]
	if built.Absent() {
		built.absence = new(plan.WhyAbsent(ctx, id))
	}
	return built, nil
}

func (n *Node) failureOf(ctx context.Context, index, id string) (reason string, _ error) {
	err := n.options.Store.Failures(ctx, index, func(page []model.Failure) error {
		if i := slices.IndexFunc(page, func(f model.Failure) bool { return f.ID == id }); i >= 0 {
			reason = page[i].Reason
		}
		return nil
	})
	return reason, err
}

func within(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := work(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("no answer within %s: %w", limit, err)
	}
	return err
}

// refusesLogin is whether a password or certificate has never worked in this process.
func refusesLogin(err error) bool {
	return model.IsError[*model.LoginError](err) && model.NeedsOperator(err)
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func filterOf(exclusions []model.Exclusion) string {
	return strings.Join(lists.Map(exclusions, func(e model.Exclusion) string { return e.Key + ": " + e.SQL }), "; ")
}
