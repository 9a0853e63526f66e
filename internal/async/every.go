package async

import (
	"context"
	"time"
)

// Every calls tick at intervals. Once stop has returned, tick is not running.
func Every(ctx context.Context, interval time.Duration, tick func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for Sleep(ctx, interval) == nil {
			tick(ctx)
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}
