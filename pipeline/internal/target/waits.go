package target

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
)

// waits are a target's requests that have yet to succeed, so that its status can say what it waits for.
type waits struct {
	mu   sync.Mutex
	open map[*wait]struct{}
}

type wait struct {
	action string
	ids    []string
	since  time.Time
	// failure is the error of the latest attempt, or nil.
	failure error
}

// Track runs request, which WaitLongerThan may describe meanwhile. The action completes "waits to".
func (t *Target) Track(action string, ids []string, request func() error) error {
	w := &wait{action: action, ids: ids, since: time.Now()}
	t.waits.add(w)
	defer t.waits.remove(w)
	return request()
}

// retried is retry.Value for a request that WaitLongerThan may describe.
func retried[T any](ctx context.Context, t *Target, action string, ids []string, attempt func() (T, error)) (T, error) {
	w := &wait{action: action, ids: ids, since: time.Now()}
	t.waits.add(w)
	defer t.waits.remove(w)
	return retry.Value(ctx, t.log, action, func() (T, error) {
		value, err := attempt()
		t.waits.mu.Lock()
		defer t.waits.mu.Unlock()
		w.failure = err
		return value, err
	})
}

func (ws *waits) add(w *wait) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.open[w] = struct{}{}
}

func (ws *waits) remove(w *wait) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.open, w)
}

// WaitLongerThan describes the oldest request that has yet to succeed, or is zero if none is that old.
func (t *Target) WaitLongerThan(age time.Duration) model.Wait {
	t.waits.mu.Lock()
	defer t.waits.mu.Unlock()
	var oldest *wait
	for w := range t.waits.open {
		if oldest == nil || w.since.Before(oldest.since) {
			oldest = w
		}
	}
	if oldest == nil || time.Since(oldest.since) < age {
		return model.Wait{}
	}
	what := oldest.action
	switch ids := oldest.ids; {
	case len(ids) == 1:
		what += fmt.Sprintf(" (id %q)", ids[0])
	case len(ids) > 1:
		what += fmt.Sprintf(" (%d ids, from %q to %q)", len(ids), ids[0], ids[len(ids)-1])
	}
	if oldest.failure != nil {
		what += ": " + oldest.failure.Error()
	}
	return model.Wait{Action: what, Since: oldest.since.UTC()}
}
