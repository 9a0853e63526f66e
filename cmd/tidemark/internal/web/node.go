package web

import (
	"context"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
)

// currentNode asks for the pipeline's node each time. HTTP is served while a run still waits for
// the entries of a for_each, and the pipeline has another node once it knows them.
type currentNode struct{ of *tidemark.Pipeline }

func (n currentNode) ID() string { return n.of.Node().ID() }

func (n currentNode) Status(ctx context.Context) (pipeline.Status, error) {
	return n.of.Node().Status(ctx)
}

func (n currentNode) Activity() map[string]pipeline.Activity { return n.of.Node().Activity() }

func (n currentNode) Work(index string) map[string]pipeline.TableWork { return n.of.Node().Work(index) }

func (n currentNode) Failures(ctx context.Context, visit func(alias string, failure model.Failure) error) error {
	return n.of.Node().Failures(ctx, visit)
}

func (n currentNode) Inspect(ctx context.Context, alias, id string) (model.Inspection, error) {
	return n.of.Node().Inspect(ctx, alias, id)
}
