package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/product"
)

// daemon is a background tidemark that must live until the case ends it.
type daemon struct {
	*product.Process
	r      *rig
	ending atomic.Bool
}

// start runs tidemark in the background. If the case leaves it running, it must
// exit with status 0 on SIGTERM. Its log is shown if the case fails.
func (r *rig) start(args ...string) *daemon {
	r.Helper()
	return r.startWith(r.cli, args...)
}

func (r *rig) startWith(command product.Command, args ...string) *daemon {
	r.Helper()
	process, err := command.Start(args...)
	r.must(err)
	d := &daemon{Process: process, r: r}
	go func() {
		<-d.Exited()
		if !d.ending.Load() {
			r.abort(fmt.Errorf("%s exited by itself", d))
		}
	}()
	r.atEnd(func(ctx context.Context) error {
		err := d.finish(ctx)
		if err != nil || r.Failed() {
			r.Logf("log of %s:\n%s", d, abridge(d.Log()))
		}
		return err
	})
	return d
}

func (d *daemon) finish(ctx context.Context) error {
	if d.ending.Swap(true) || d.r.Failed() {
		select {
		case <-d.Exited():
			return nil
		default:
			return d.Kill()
		}
	}
	for _, t := range d.r.traps {
		t.Release()
	}
	return d.Stop(ctx)
}

// stop sends SIGTERM and requires exit status 0.
func (d *daemon) stop() {
	d.r.Helper()
	d.terminate()
	d.exits(0)
}

// terminate sends SIGTERM without waiting.
func (d *daemon) terminate() {
	d.r.Helper()
	d.ending.Store(true)
	d.r.must(d.Signal(syscall.SIGTERM))
}

// exits waits for a process that was told to end.
func (d *daemon) exits(code int) {
	d.r.Helper()
	result, err := d.Wait(d.r.ctx)
	d.r.must(err)
	if result.ExitCode != code {
		d.r.failf("%s: exit status %d, want %d", d, result.ExitCode, code)
	}
}

func (d *daemon) kill() {
	d.r.Helper()
	d.ending.Store(true)
	d.r.must(d.Kill())
}

// tidemark runs a command to its end and requires exit status 0.
func (r *rig) tidemark(args ...string) product.Result {
	r.Helper()
	result, err := r.cli.Succeed(r.ctx, args...)
	r.must(err)
	return result
}

// wait is the barrier: all that is committed is searchable when it returns.
func (r *rig) wait() {
	r.Helper()
	// Ending before the case does lets the command say what it was waiting for.
	deadline, _ := r.ctx.Deadline()
	r.tidemark("wait", "--timeout", (time.Until(deadline) * 9 / 10).Round(time.Second).String())
}

func (r *rig) status() product.Status {
	r.Helper()
	status, err := r.cli.Status(r.ctx)
	r.must(err)
	return status
}

// untilStatus polls `status --json` and returns the first that passes check.
func (r *rig) untilStatus(check func(product.Status) error) product.Status {
	r.Helper()
	var status product.Status
	r.until(func() (err error) {
		if status, err = r.cli.Status(r.ctx); err != nil {
			return err
		}
		return check(status)
	})
	return status
}

// snapshot returns the one snapshot job as it is saved now.
func (r *rig) snapshot() product.Job {
	r.Helper()
	job, err := r.status().OnlyJob("snapshot")
	r.must(err)
	return job
}

// untilSnapshot polls the one snapshot job until it is as wanted.
func (r *rig) untilSnapshot(wanted func(product.Job) bool) product.Job {
	r.Helper()
	var job product.Job
	r.untilStatus(func(status product.Status) (err error) {
		if job, err = status.OnlyJob("snapshot"); err == nil && !wanted(job) {
			err = fmt.Errorf("the snapshot is still %s at %d of %d rows", job.State, job.Rows, job.Total)
		}
		return err
	})
	return job
}

// abridge keeps the start and the end of a long log.
func abridge(log string) string {
	const keep = 100
	lines := strings.SplitAfter(log, "\n")
	if len(lines) <= 2*keep {
		return log
	}
	return fmt.Sprintf("%s[%d lines left out]\n%s",
		strings.Join(lines[:keep], ""), len(lines)-2*keep, strings.Join(lines[len(lines)-keep:], ""))
}
