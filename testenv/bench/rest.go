//go:build bench && linux

package main

import (
	"context"
	"errors"
	"net/http"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tidemark/tidemark/internal/async"
)

// everyIndex matches the indexes of this run, and those that another has left.
const everyIndex = "bench*"

// settle keeps what an earlier turn left behind, merges and garbage, off the next one's clock.
func (b *bench) settle(ctx context.Context) error {
	runtime.GC()
	return b.engine.awaitMerges(ctx, everyIndex)
}

// rest is settle for a turn before which nothing runs. It also ends what the servers put off:
// the flush of an idle index, writing to the disk, deleting files, and compiling.
func (b *bench) rest(ctx context.Context) error {
	if err := b.engine.call(ctx, http.MethodPost, "/"+everyIndex+"/_flush", nil, nil); err != nil {
		return err
	}
	if err := b.settle(ctx); err != nil {
		return err
	}
	unix.Sync()
	return b.awaitIdleServers(ctx)
}

// awaitIdleServers gives up after a while, since others may be using the servers.
func (b *bench) awaitIdleServers(ctx context.Context) error {
	const window, idleShare, patience = 300 * time.Millisecond, 0.1, 20 * time.Second
	for began := time.Now(); time.Since(began) < patience; {
		before, beforeErr := b.serversCPU()
		sleepErr := async.Sleep(ctx, window)
		after, err := b.serversCPU()
		if err := errors.Join(beforeErr, sleepErr, err); err != nil || after-before <= idleShare*window.Seconds() {
			return err
		}
	}
	progress("the servers are still busy after %s; the next turn may be slow", patience)
	return nil
}

func (b *bench) serversCPU() (total float64, _ error) {
	for _, pid := range []int{b.pids.mysql, b.pids.kafka, b.pids.search} {
		if pid == 0 {
			continue
		}
		seconds, err := cpuSeconds(pid)
		if err != nil {
			return 0, err
		}
		total += seconds
	}
	return total, nil
}
