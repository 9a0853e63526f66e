package tidemark_test

import (
	"context"
	"log/slog"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/pipeline/config"
)

// These are the names that docs/commands.md promises. The tests do not compile if one changes.
var (
	_ func(string) (*config.Config, error)                           = config.Load
	_ func(*config.Config, *slog.Logger) (*tidemark.Pipeline, error) = tidemark.New

	_ interface {
		Run(context.Context, tidemark.RunOptions) error
		RunOnce(context.Context, tidemark.RunOptions) error
		Wait(ctx context.Context, index string) error
		Check(context.Context) []pipeline.Finding
		Node() *pipeline.Node
		Close()
	} = (*tidemark.Pipeline)(nil)

	_ interface {
		Status(context.Context) (pipeline.Status, error)
	} = (*pipeline.Node)(nil)
)
