// Package poll waits for a condition that nothing announces.
package poll

import (
	"context"
	"fmt"
	"time"
)

// Until calls check until it returns nil. When ctx ends first, the error carries
// check's last complaint, since "deadline exceeded" alone explains nothing.
func Until(ctx context.Context, check func() error) error {
	const longestPause = 500 * time.Millisecond
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		err := check()
		if err == nil {
			return nil
		}
		// A check may start a process. Repeating it at once would slow what is being waited for.
		pause = max(pause, min(2*time.Since(began), longestPause))
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up (%w): %w", context.Cause(ctx), err)
		case <-time.After(pause):
		}
	}
}
