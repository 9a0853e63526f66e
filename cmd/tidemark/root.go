package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/pipeline/config"
)

// app is what the commands share. The last three fields are set by withPipeline.
type app struct {
	configPath string
	stdout     io.Writer
	stderr     *console
	// began tells a command's own errors from cobra's, which are all about usage.
	began bool

	config   *config.Config
	log      *slog.Logger
	pipeline *tidemark.Pipeline
}

// execute runs one command line and returns its exit status.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, stderr: newConsole(stderr)}
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(a.stderr)
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return exitDone
	case !a.began:
		fmt.Fprintf(a.stderr, "tidemark: %s\nSee `%s --help`.\n", strings.TrimSpace(err.Error()), command.CommandPath())
		return exitUsage
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		err = errors.New("interrupted before it was done")
	}
	if a.log != nil && a.config.Log.JSON {
		a.log.Error(err.Error(), "exit_status", exitStatus(err))
	} else {
		fmt.Fprintf(a.stderr, "tidemark: %s\n", strings.ReplaceAll(err.Error(), "\n", "\n  "))
	}
	return exitStatus(err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "tidemark",
		Short: "Keep Elasticsearch indexes equal to what MySQL says",
		Long: `Tidemark keeps Elasticsearch indexes equal to what MySQL says.

Exit status: 0 done; 1 failed; 2 wrong usage or configuration; 3 ran, but
differences or failed documents remain.`,
		Example: `  tidemark init --mysql mysql://search@127.0.0.1:3306/shop --table products > tidemark.yaml
  tidemark check
  tidemark run
  tidemark -c shop.yaml status`,
		RunE:          needsSubcommand,
		Version:       releaseVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("tidemark {{.Version}}\n")
	root.PersistentFlags().StringVarP(&a.configPath, "config", "c", "tidemark.yaml", "the configuration `FILE`")
	root.AddCommand(
		a.initCommand(), a.checkCommand(), a.previewCommand(), a.explainCommand(), a.planCommand(), a.applyCommand(), a.dropCommand(), a.destroyCommand(),
		a.runCommand(), a.waitCommand(), a.statusCommand(), a.rebuildCommand(), a.rollbackCommand(),
		a.replayCommand(), a.verifyCommand(), a.failuresCommand(), a.jobsCommand(), a.versionCommand(),
	)
	return root
}

func needsSubcommand(command *cobra.Command, _ []string) error {
	names := lists.Map(lists.Filter(command.Commands(), (*cobra.Command).IsAvailableCommand), (*cobra.Command).Name)
	return fmt.Errorf("name a command: %s", strings.Join(names, ", "))
}

// oneArgument is cobra.ExactArgs(1) with a message that says what is wanted.
func oneArgument(what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one argument, %s, and got %d", command.Name(), what, len(args))
		}
		return nil
	}
}

// withPipeline lends run the pipeline with all its indexes: those of a for_each with a select as they were last applied.
func (a *app) withPipeline(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return a.withFile(func(ctx context.Context, args []string) (err error) {
		if a.pipeline, err = a.pipeline.Applied(ctx); err != nil {
			return err
		}
		return run(ctx, args)
	})
}

// withFile loads the configuration and lends its pipeline to run, without asking any server.
func (a *app) withFile(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) (err error) {
		a.began = true
		if a.config, err = config.Load(a.configPath); err != nil {
			return err
		}
		if err := a.openPipeline(); err != nil {
			return err
		}
		defer a.pipeline.Close()
		return run(command.Context(), args)
	}
}

func (a *app) openLog() {
	options := &slog.HandlerOptions{Level: a.config.Log.Level}
	a.log = slog.New(slog.NewTextHandler(a.stderr, options))
	if a.config.Log.JSON {
		a.log = slog.New(slog.NewJSONHandler(a.stderr, options))
	}
}

func (a *app) openPipeline() (err error) {
	a.openLog()
	a.pipeline, err = tidemark.New(a.config, a.log)
	return err
}

// chosenIndexes returns the indexes that args name, themselves or by a pattern of for_each, or all if they name none.
func (a *app) chosenIndexes(args []string) (chosen []string, _ error) {
	if len(args) == 0 {
		return a.pipeline.Node().Aliases(), nil
	}
	for _, name := range args {
		named, err := a.pipeline.Node().Named(name)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, lists.Filter(named, func(index string) bool { return !slices.Contains(chosen, index) })...)
	}
	return chosen, nil
}

// finishJobs sees a job of each request through. It goes on after one that leaves failed documents or differences.
func (a *app) finishJobs(ctx context.Context, requests []model.Request) error {
	var remaining []error
	for _, request := range requests {
		if err := a.finishJob(ctx, request); exitStatus(err) == exitIncomplete {
			remaining = append(remaining, err)
		} else if err != nil {
			return err
		}
	}
	return errors.Join(remaining...)
}

// forEachIndex returns a copy of the request for each index.
func forEachIndex(indexes []string, request model.Request) []model.Request {
	return lists.Map(indexes, func(index string) model.Request {
		request.Alias = index
		return request
	})
}

func (a *app) completeIndex(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	// A broken configuration completes nothing; the command will say why.
	if c, err := config.Load(a.configPath); err == nil && len(args) == 0 {
		names = slices.Collect(maps.Keys(c.Indexes))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// readStatus reads the stored state for a command that needs nothing else.
func (a *app) readStatus(ctx context.Context) (pipeline.Status, error) {
	if err := a.pipeline.Reach(ctx, tidemark.Elasticsearch); err != nil {
		return pipeline.Status{}, err
	}
	applied, err := a.pipeline.Applied(ctx)
	if err != nil {
		return pipeline.Status{}, err
	}
	return applied.Node().Status(ctx)
}

func misuse(format string, args ...any) error { return model.Misconfigured("", format, args...) }
