// Command tidemark keeps Elasticsearch indexes equal to what MySQL says.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/segmentio/kafka-go/compress"
	"github.com/segmentio/kafka-go/compress/snappy"
)

func main() {
	keepSmall()
	// kafka-go's default level costs a sixth of a snapshot's CPU. The setting is
	// the whole process's, so it is not the library's to make.
	compress.SnappyCodec.Compression = snappy.FasterCompression
	stopProfile, err := startProfile()
	status := exitFailed
	if err == nil {
		status = execute(untilSignal(), os.Args[1:], os.Stdout, os.Stderr)
		err = stopProfile()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "tidemark: TIDEMARK_CPU_PROFILE:", err)
		status = exitFailed
	}
	os.Exit(status)
}

// keepSmall lets the collector rest while the heap is small, and work harder
// near a soft limit. Go's own variables override both.
//
// In a load the heap grows to that limit, though under half of it is live. The
// program's own pages add over 30 MiB, and the sum is to stay under 128.
func keepSmall() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(88 << 20)
	}
}

// Wrappers such as timeout(1) signal both the process and its group. Within this
// time, another signal is taken for the same one.
const signalEcho = 100 * time.Millisecond

// untilSignal ends its context at the first signal, and the process at the second.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		for first := time.Now(); time.Since(first) < signalEcho; {
			<-signals
		}
		fmt.Fprintln(os.Stderr, "\ntidemark: stopped at once; the next run resumes from the last saved position")
		os.Exit(exitFailed)
	}()
	return ctx
}
