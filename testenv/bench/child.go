//go:build bench && linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// child is a process whose CPU and memory can be read while it runs, and after.
type child struct {
	cmd    *exec.Cmd
	log    string
	peak   atomic.Int64
	exited chan struct{}
	err    error // set before exited is closed
}

// startChild appends the process's output to the file log, and kills it at the scope's end.
func startChild(in *scope, log string, cmd *exec.Cmd) (*child, error) {
	file, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cmd.Stdout, cmd.Stderr = file, file
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &child{cmd: cmd, log: log, exited: make(chan struct{})}
	go func() {
		c.err = cmd.Wait()
		close(c.exited)
	}()
	go func() {
		for c.running() {
			c.notePeak()
			time.Sleep(50 * time.Millisecond)
		}
	}()
	in.atEnd(func(context.Context) error {
		if err := cmd.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
			return err
		}
		<-c.exited
		return nil
	})
	return c, nil
}

func (c *child) running() bool {
	select {
	case <-c.exited:
		return false
	default:
		return true
	}
}

// notePeak reads VmHWM, since a child's rusage starts from its parent's peak. The field
// goes with the process, and the last reading then stands.
func (c *child) notePeak() {
	if kibibytes, err := procKibibytes(fmt.Sprintf("/proc/%d/status", c.cmd.Process.Pid), "VmHWM"); err == nil {
		c.peak.Store(kibibytes << 10)
	}
}

func (c *child) usage() (seconds float64, peak int64, err error) {
	if c.running() {
		c.notePeak()
		seconds, err = cpuSeconds(c.cmd.Process.Pid)
		return seconds, c.peak.Load(), err
	}
	return (c.cmd.ProcessState.UserTime() + c.cmd.ProcessState.SystemTime()).Seconds(), c.peak.Load(), nil
}

// wait requires exit status 0.
func (c *child) wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return c.failure(context.Cause(ctx))
	case <-c.exited:
	}
	if c.err != nil {
		return c.failure(c.err)
	}
	return nil
}

func (c *child) stop(ctx context.Context) error {
	if err := c.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return c.failure(err)
	}
	return c.wait(ctx)
}

// kill is kill -9, and returns once the process is gone.
func (c *child) kill() error {
	c.notePeak()
	if err := c.cmd.Process.Kill(); err != nil {
		return c.failure(err)
	}
	<-c.exited
	return nil
}

func (c *child) alive() error {
	if c.running() {
		return nil
	}
	return c.failure(fmt.Errorf("it ended early: %s", c.cmd.ProcessState))
}

func (c *child) awaitLog(ctx context.Context, text string) error {
	return until(ctx, func() (bool, error) {
		log, err := os.ReadFile(c.log)
		return bytes.Contains(log, []byte(text)), errors.Join(err, c.alive())
	})
}

func (c *child) failure(cause error) error {
	log, err := os.ReadFile(c.log)
	return errors.Join(fmt.Errorf("%s: %w; %s ends:\n%s", c.cmd.Path, cause, c.log, log[max(0, len(log)-1500):]), err)
}

func cpuSeconds(pid int) (float64, error) {
	const ticksPerSecond = 100 // USER_HZ
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	// The second field, the program's name, may hold spaces. utime and stime are the 14th and 15th.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	user, userErr := strconv.ParseFloat(fields[11], 64)
	system, systemErr := strconv.ParseFloat(fields[12], 64)
	return (user + system) / ticksPerSecond, errors.Join(userErr, systemErr)
}

// procField returns the value on the first line "name: value" of a file, or "" if it has none.
func procField(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", err
}

func procKibibytes(path, name string) (int64, error) {
	value, err := procField(path, name)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(strings.TrimSuffix(value, " kB"), 10, 64)
}
