package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/pipeline/config"
)

func (a *app) waitCommand() *cobra.Command {
	var timeout string
	var options tidemark.WaitOptions
	command := &cobra.Command{
		Use:   "wait [INDEX]",
		Short: "Return when all earlier commits are searchable",
		Long: `Return when a running pipeline has made searchable all that was committed
before the call. With no leader it waits for one; "run --once" does the work itself.`,
		Example: `  tidemark wait
  tidemark wait products --timeout 30s
  tidemark wait products --id 42 --id 43`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeIndex,
		RunE: a.withPipeline(func(ctx context.Context, args []string) error {
			limit, ok := config.ParseDuration(timeout)
			if !ok || limit < 0 {
				return misuse("--timeout %q is not a duration; write it like 30s or 5m", timeout)
			}
			if _, err := a.chosenIndexes(args); err != nil {
				return err
			}
			index := append(args, "")[0]
			if err := options.Check(index); err != nil {
				return err
			}
			return a.wait(ctx, index, limit, options)
		}),
	}
	command.Flags().StringVar(&timeout, "timeout", "0", "fail after this `DURATION`; 0 waits without end")
	command.Flags().BoolVar(&options.Reconcile, "reconcile", false, "also compare every document; in poll mode, that finds hard deletes")
	command.Flags().BoolVar(&options.SkipEmbeddings, "skip-embeddings", false, "do not wait for pending vectors")
	command.Flags().StringArrayVar(&options.IDs, "id", nil, "fail only if the document with this `ID` has failed; repeat it for several")
	return command
}

func (a *app) wait(ctx context.Context, index string, timeout time.Duration, options tidemark.WaitOptions) error {
	if !options.Reconcile && a.config.MySQL.Poll {
		a.log.Info("poll mode: hard deletes, moved children and rows whose updated_at stays the same are covered only with --reconcile")
	}
	limited := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	if err := a.pipeline.Reach(limited, tidemark.Elasticsearch); err != nil {
		if err = present.WithNextStep(err); errors.Is(limited.Err(), context.DeadlineExceeded) {
			return fmt.Errorf("not synced within %s: %w", timeout, err)
		}
		return err
	}
	stop := async.Every(limited, 5*time.Second, func(ctx context.Context) {
		if why := present.HoldUp(ctx, a.pipeline.Node(), index); ctx.Err() == nil {
			a.log.Info("still waiting: " + why)
		}
	})
	err := a.pipeline.WaitFor(limited, index, options)
	stop()
	if errors.Is(err, context.DeadlineExceeded) && limited.Err() != nil {
		return fmt.Errorf("not synced within %s: %s", timeout, present.HoldUp(ctx, a.pipeline.Node(), index))
	}
	return err
}
