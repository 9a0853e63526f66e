//go:build bench && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// pinned takes a turn with the index on a core of its own, and the other servers, the
// benchmark and all that it starts on the remaining cores.
func (b *bench) pinned(run turnFunc) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		if err := b.pin(turn); err != nil {
			return sample{}, err
		}
		return run(ctx, turn)
	}
}

func (b *bench) pin(turn *scope) error {
	if b.pids.search == 0 || b.pids.mysql == 0 {
		return errors.New("to be pinned, MySQL and the search server must be processes of this machine, outside containers")
	}
	var others, own unix.CPUSet
	if err := unix.SchedGetaffinity(b.pids.search, &others); err != nil {
		return fmt.Errorf("read the cores of the search server: %w", err)
	}
	if others.Count() < 2 {
		return errors.New("the search server may use only one core; if a killed run left the servers pinned, start them again")
	}
	core := 0
	for !others.IsSet(core) {
		core++
	}
	own.Set(core)
	others.Clear(core)
	b.isPinned = true
	turn.atEnd(func(context.Context) error { b.isPinned = false; return nil })
	for pid, cores := range map[int]unix.CPUSet{b.pids.search: own, b.pids.mysql: others, b.pids.kafka: others, os.Getpid(): others} {
		if pid == 0 {
			continue
		}
		var before unix.CPUSet
		if err := unix.SchedGetaffinity(pid, &before); err != nil {
			return fmt.Errorf("read the cores of process %d: %w", pid, err)
		}
		turn.atEnd(func(context.Context) error { return confine(pid, before) })
		if err := confine(pid, cores); err != nil {
			return err
		}
	}
	return nil
}

// confine sets the cores of each thread of a process. A new thread inherits those of the one
// that starts it, so it goes on until a pass changes nothing.
func confine(pid int, cores unix.CPUSet) error {
	for range 100 {
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		if err != nil {
			return err
		}
		changed := false
		for _, thread := range threads {
			id, err := strconv.Atoi(thread.Name())
			if err != nil {
				return err
			}
			var has unix.CPUSet
			err = unix.SchedGetaffinity(id, &has)
			if err == nil && has != cores {
				changed, err = true, unix.SchedSetaffinity(id, &cores)
			}
			if err != nil && !errors.Is(err, unix.ESRCH) { // the thread has ended
				return fmt.Errorf("set the cores of process %d: %w", pid, err)
			}
		}
		if !changed {
			return nil
		}
	}
	return fmt.Errorf("process %d does not keep to the cores that it is given", pid)
}
