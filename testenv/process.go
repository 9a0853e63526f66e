package testenv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

// process is a child in a process group of its own, so that Ctrl-C reaches only its parent, which
// can then stop things in order.
type process struct {
	pid  int
	done chan struct{}
	err  error // how it ended; set before done is closed
}

func spawn(cmd *exec.Cmd) (*process, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	dieWithParent(cmd.SysProcAttr)

	p := &process{done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The parent-death signal fires when the forking thread ends, not the process, so hold
		// that thread for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := cmd.Start(); err != nil {
			started <- err
			return
		}
		p.pid = cmd.Process.Pid
		started <- nil
		p.err = cmd.Wait()
		close(p.done)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// killGroup ends the process and its children, and waits for it.
func (p *process) killGroup() error {
	if p.exited() {
		return nil
	}
	if err := sendSignal(-p.pid, syscall.SIGKILL); err != nil {
		return err
	}
	<-p.done
	return nil
}

// sendSignal treats a process that has already gone as signalled.
func sendSignal(pid int, sig syscall.Signal) error {
	if err := syscall.Kill(pid, sig); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("signal process %d (%s): %w", pid, sig, err)
	}
	return nil
}

// runTool runs a program to its end and returns what it printed. A failure carries the end of that.
func runTool(ctx context.Context, name string, args ...string) (string, error) {
	var out bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Stdout, cmd.Stderr = &out, &out
	p, err := spawn(cmd)
	if err != nil {
		return "", fmt.Errorf("run %s: %w", name, err)
	}
	select {
	case <-ctx.Done():
		return "", errors.Join(fmt.Errorf("run %s: %w", name, ctx.Err()), p.killGroup())
	case <-p.done:
	}
	if p.err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, p.err, lastLines(out.String()))
	}
	return out.String(), nil
}

func lastLines(text string) string {
	const keep = 40
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-keep):], "\n")
}
