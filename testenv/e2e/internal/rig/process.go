package rig

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/product"
)

// Daemon is a background tidemark that must live until the case ends it.
type Daemon struct {
	*product.Process
	R      *Rig
	Ending atomic.Bool
}

// Start runs tidemark in the background. If the case leaves it running, it must
// exit with status 0 on SIGTERM. Its log is shown if the case fails.
func (r *Rig) Start(args ...string) *Daemon {
	r.Helper()
	return r.StartWith(r.CLI, args...)
}

func (r *Rig) StartWith(command product.Command, args ...string) *Daemon {
	r.Helper()
	process, err := command.Start(args...)
	r.Must(err)
	d := &Daemon{Process: process, R: r}
	go func() {
		<-d.Exited()
		if !d.Ending.Load() {
			r.Abort(fmt.Errorf("%s exited by itself", d))
		}
	}()
	r.AtEnd(func(ctx context.Context) error {
		err := d.finish(ctx)
		if err != nil || r.Failed() {
			r.Logf("log of %s:\n%s", d, Abridge(d.Log()))
		}
		return err
	})
	return d
}

func (d *Daemon) finish(ctx context.Context) error {
	if d.Ending.Swap(true) || d.R.Failed() {
		select {
		case <-d.Exited():
			return nil
		default:
			return d.Kill()
		}
	}
	for _, t := range d.R.Traps {
		t.Release()
	}
	return d.Stop(ctx)
}

// MustStop sends SIGTERM and requires exit status 0.
func (d *Daemon) MustStop() {
	d.R.Helper()
	d.Terminate()
	d.Exits(0)
}

// Terminate sends SIGTERM without waiting.
func (d *Daemon) Terminate() {
	d.R.Helper()
	d.Ending.Store(true)
	d.R.Must(d.Signal(syscall.SIGTERM))
}

// Exits waits for a process that was told to end.
func (d *Daemon) Exits(code int) {
	d.R.Helper()
	result, err := d.Wait(d.R.Ctx)
	d.R.Must(err)
	if result.ExitCode != code {
		d.R.Failf("%s: exit status %d, want %d", d, result.ExitCode, code)
	}
}

func (d *Daemon) MustKill() {
	d.R.Helper()
	d.Ending.Store(true)
	d.R.Must(d.Kill())
}

// Tidemark runs a command to its end and requires exit status 0.
func (r *Rig) Tidemark(args ...string) product.Result {
	r.Helper()
	result, err := r.CLI.Succeed(r.Ctx, args...)
	r.Must(err)
	return result
}

// Wait is the barrier: all that is committed is searchable when it returns.
func (r *Rig) Wait() {
	r.Helper()
	// Ending before the case does lets the command say what it was waiting for.
	deadline, _ := r.Ctx.Deadline()
	r.Tidemark("wait", "--timeout", (time.Until(deadline) * 9 / 10).Round(time.Second).String())
}

// Abridge keeps the start and the end of a long log.
func Abridge(log string) string {
	const keep = 100
	lines := strings.SplitAfter(log, "\n")
	if len(lines) <= 2*keep {
		return log
	}
	return fmt.Sprintf("%s[%d lines left out]\n%s",
		strings.Join(lines[:keep], ""), len(lines)-2*keep, strings.Join(lines[len(lines)-keep:], ""))
}

func KillWriter(r *Rig, writer *Daemon) func() {
	writer.MustKill()
	r.Start("run")
	return func() {}
}

// UntilLogged waits until the process has logged text so many times in all.
func (d *Daemon) UntilLogged(text string, times int) {
	d.R.Helper()
	d.R.Until(func() error {
		if n := strings.Count(d.Log(), text); n < times {
			return fmt.Errorf("%s has logged %q %d times, want %d", d, text, n, times)
		}
		return nil
	})
}
