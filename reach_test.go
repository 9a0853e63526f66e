package tidemark

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

func TestInsist(t *testing.T) {
	refused := errors.New("connection refused")
	for name, c := range map[string]struct {
		attempt func(ctx context.Context, elapsed time.Duration) error
		want    string
		takes   time.Duration
	}{
		"a server that comes up in time": {func(_ context.Context, elapsed time.Duration) error {
			if elapsed < time.Second {
				return refused
			}
			return nil
		}, "", time.Second},
		"the server's error outlives the deadline's": {func(ctx context.Context, elapsed time.Duration) error {
			if elapsed < time.Second {
				return refused
			}
			<-ctx.Done()
			return ctx.Err()
		}, "gave up after 10s: connection refused", patience},
		"silence":   {func(ctx context.Context, _ time.Duration) error { <-ctx.Done(); return ctx.Err() }, "no answer", patience},
		"a mistake": {func(context.Context, time.Duration) error { return model.Misconfigured("k", "wrong") }, "k: wrong", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			err := insist(t.Context(), func(ctx context.Context) error { return c.attempt(ctx, time.Since(began)) })
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) || time.Since(began) != c.takes {
				t.Errorf("%s: got %v after %s", name, err, time.Since(began))
			}
		})
	}
}
