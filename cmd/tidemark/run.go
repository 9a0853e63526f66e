package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/cmd/tidemark/internal/web"
)

func (a *app) runCommand() *cobra.Command {
	var options tidemark.RunOptions
	var once bool
	command := &cobra.Command{
		Use:   "run",
		Short: "Snapshot what is new, then follow changes",
		Long: `Snapshot what is new, then follow changes until SIGTERM or Ctrl-C, which
drains and saves. Servers that are down are waited for. Of several processes
one leads, and the others stand by.`,
		Example: `  tidemark run
  tidemark run --once            # exit when all earlier commits are searchable
  tidemark run --role capture    # MySQL to Kafka
  tidemark run --role sink       # Kafka to the index; start as many as you need`,
		Args: cobra.NoArgs,
		RunE: a.withFile(func(ctx context.Context, _ []string) error {
			if options.Role != tidemark.Sink {
				defer a.showJobs(ctx)()
			}
			if once {
				return a.runOnce(ctx, options)
			}
			return a.run(ctx, options)
		}),
	}
	flags := command.Flags()
	flags.StringVar((*string)(&options.Role), "role", string(tidemark.All), "the `ROLE` of this process: all, capture or sink")
	flags.BoolVar(&once, "once", false, "exit when all that was committed before the start is searchable")
	flags.BoolVar(&options.ForgetPosition, "forget-position", false, "drop the saved binlog position, start from now, and reconcile")
	return command
}

func (a *app) run(ctx context.Context, options tidemark.RunOptions) error {
	stopServing, err := web.Serve(a.pipeline, a.config, releaseVersion(), a.log)
	if err != nil {
		return err
	}
	defer stopServing()
	a.log.Info("starting", "pipeline", a.config.Name, "role", options.Role, "version", releaseVersion())
	defer context.AfterFunc(ctx, func() { a.log.Info("draining and saving; a second signal stops at once") })()
	return a.pipeline.Run(ctx, options)
}

func (a *app) runOnce(ctx context.Context, options tidemark.RunOptions) error {
	if options.ForgetPosition {
		// A running leader would answer from the position that is to be forgotten.
		status, err := a.readStatus(ctx)
		if err != nil {
			return err
		}
		if present.Leads(status) {
			return misuse("--forget-position needs the lease, and %s holds it; stop that process, or let its lease run out", status.Leader.ID)
		}
	}
	err := a.pipeline.RunOnce(ctx, options)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return errors.New("interrupted before everything was synced; the next run goes on from here")
	}
	return err
}
