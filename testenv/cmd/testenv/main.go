// Command testenv installs and runs the MySQL, Kafka and search servers that the tests use.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/testenv"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := newCommand().ExecuteContext(ctx)
	stop()
	status := 0
	if failed, ok := errors.AsType[exitStatus](err); ok {
		status = int(failed) // the command has said why
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "testenv:", err)
		status = 1
	}
	if err := testenv.CloseShared(); err != nil {
		fmt.Fprintln(os.Stderr, "testenv:", err)
		status = max(status, 1)
	}
	os.Exit(status)
}

// exitStatus is how the command given to exec failed.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func newCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "testenv",
		Short: "Real MySQL, Kafka and search servers for Tidemark's tests",
		Long: "Real MySQL, Kafka and search servers for Tidemark's tests.\n\n" +
			testenv.EnvMySQLVersion + ", " + testenv.EnvGTID + " and " + testenv.EnvEngine + " choose them; see testenv/README.md.",
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	execCommand := &cobra.Command{
		Use:   "exec -- COMMAND [ARG...]",
		Short: "Start the servers, run a command that is pointed at them, and stop them",
		Args:  cobra.MinimumNArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return execute(cmd.Context(), args) },
	}
	execCommand.Flags().SetInterspersed(false)
	root.AddCommand(execCommand, &cobra.Command{
		Use:   "install",
		Short: "Install the servers into the cache folder",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return testenv.Install(cmd.Context()) },
	}, &cobra.Command{
		Use:   "up",
		Short: "Start the servers, print their export lines and stay until Ctrl-C",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return up(cmd.Context()) },
	})
	return root
}

func up(ctx context.Context) error {
	env, err := testenv.SharedEnv(ctx)
	if err != nil {
		return err
	}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		fmt.Printf("export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
	}
	fmt.Fprintln(os.Stderr, "The servers are up. Ctrl-C stops them and removes their data.")
	<-ctx.Done()
	return nil
}

func execute(ctx context.Context, args []string) error {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	if cmd.Err != nil {
		return cmd.Err // before the wait for the servers
	}
	env, err := testenv.SharedEnv(ctx)
	if err != nil {
		return err
	}
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// Let the command clean up while its servers are still there.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 15 * time.Second
	err = cmd.Run()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok && failed.ExitCode() > 0 {
		return exitStatus(failed.ExitCode())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return nil
}
