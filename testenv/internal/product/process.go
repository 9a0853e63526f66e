package product

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Command says how to invoke the binary.
type Command struct {
	Binary Binary
	// Dir is the working directory, where tidemark.yaml is looked for.
	Dir string
	// Env is added to this process's environment.
	Env []string
	// Stdin, if set, is the process's standard input.
	Stdin io.Reader
	// Stderr, if set, gets the process's standard error, which is then not recorded.
	Stderr io.Writer
}

// Process is a started invocation.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
	waitErr        error // set before exited is closed
}

// Result is what a finished invocation left.
type Result struct {
	// ExitCode is -1 after death by a signal.
	ExitCode       int
	Stdout, Stderr string
}

// Start runs the binary in the background.
func (c Command) Start(args ...string) (*Process, error) {
	p := &Process{cmd: exec.Command(string(c.Binary), args...), exited: make(chan struct{})}
	p.cmd.Dir = c.Dir
	p.cmd.Env = append(os.Environ(), c.Env...)
	p.cmd.SysProcAttr = childAttributes()
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = c.Stdin, &p.stdout, &p.stderr
	if c.Stderr != nil {
		p.cmd.Stderr = c.Stderr
	}
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", p, err)
	}
	go func() {
		defer close(p.exited)
		var exit *exec.ExitError
		if err := p.cmd.Wait(); !errors.As(err, &exit) {
			p.waitErr = err
		}
	}()
	return p, nil
}

// Run runs the binary to its end. A non-zero exit status is a result, not an error.
func (c Command) Run(ctx context.Context, args ...string) (Result, error) {
	p, err := c.Start(args...)
	if err != nil {
		return Result{}, err
	}
	return p.Wait(ctx)
}

// Succeed runs the binary to its end and requires exit status 0.
func (c Command) Succeed(ctx context.Context, args ...string) (Result, error) {
	result, err := c.Run(ctx, args...)
	if err != nil || result.ExitCode != 0 {
		failure := fmt.Errorf("tidemark %s: exit status %d\n%s", strings.Join(args, " "), result.ExitCode, result.Stderr)
		return result, errors.Join(err, failure)
	}
	return result, nil
}

// String gives the command line.
func (p *Process) String() string { return "tidemark " + strings.Join(p.cmd.Args[1:], " ") }

// Log returns the standard error so far.
func (p *Process) Log() string { return p.stderr.String() }

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Signal fails if the process has ended, so a crash never passes for a stop.
func (p *Process) Signal(signal syscall.Signal) error {
	if err := p.cmd.Process.Signal(signal); err != nil {
		return fmt.Errorf("signal %s: %w", p, err)
	}
	return nil
}

// Wait waits for the process to end, and kills it if ctx ends first.
func (p *Process) Wait(ctx context.Context) (Result, error) {
	var err error
	select {
	case <-p.exited:
	case <-ctx.Done():
		// SIGQUIT ends a Go program with every goroutine's stack: the evidence for a hang.
		err = errors.Join(fmt.Errorf("%s did not end: %w", p, context.Cause(ctx)), p.Signal(syscall.SIGQUIT), p.reap())
	}
	return Result{p.cmd.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}, errors.Join(err, p.waitErr)
}

// reap gives a signalled process a moment to end before killing it.
func (p *Process) reap() error {
	select {
	case <-p.exited:
		return nil
	case <-time.After(2 * time.Second):
		return p.Kill()
	}
}

// Stop sends SIGTERM and requires exit status 0.
func (p *Process) Stop(ctx context.Context) error {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	result, err := p.Wait(ctx)
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("%s: exit status %d after SIGTERM", p, result.ExitCode)
	}
	return err
}

// Kill is kill -9. It returns when the process is gone.
func (p *Process) Kill() error {
	err := p.Signal(syscall.SIGKILL)
	<-p.exited
	return err
}

// output is a buffer that can be read while the process writes to it.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(b)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}
