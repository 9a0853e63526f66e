package chaos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/poll"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

// member is one `tidemark run`, with its own paths to MySQL and to the index.
type member struct {
	name    string
	command product.Command
	paths
	// reported is when it last answered the leader as a delegate, in Unix nanoseconds.
	reported atomic.Int64
	// requests counts what it has sent to the engine.
	requests atomic.Int64

	// busy is held by the fault that has the member, and guards process.
	busy    sync.Mutex
	process *product.Process
}

// start returns once the process is at work, and so handles signals.
func (m *member) start(ctx context.Context) (err error) {
	before := m.requests.Load()
	if m.process, err = m.command.Start("run"); err != nil {
		return err
	}
	err = poll.Until(ctx, func() error {
		if m.requests.Load() == before && m.alive() == nil {
			return fmt.Errorf("%s has sent no request", m.name)
		}
		return nil
	})
	return errors.Join(err, m.alive())
}

func (m *member) isDelegate() bool { return time.Since(time.Unix(0, m.reported.Load())) < lease/2 }

func (m *member) alive() error {
	select {
	case <-m.process.Exited():
		return fmt.Errorf("%s exited unasked", m.name)
	default:
		return nil
	}
}

func (m *member) crash(ctx context.Context, d dice) error {
	if err := m.process.Kill(); err != nil {
		return fmt.Errorf("%s: %w", m.name, err)
	}
	if err := sleep(ctx, d.between(0, lease/2)); err != nil {
		return err
	}
	return m.start(ctx)
}

func (m *member) restart(ctx context.Context, _ dice) error {
	err := m.process.Stop(ctx)
	// Another fault may have the engine down, and a process that cannot save exits with 1.
	unsaved := ctx.Err() == nil && strings.Contains(m.process.Log(), "tidemark: saving the final position")
	if err != nil && !unsaved {
		return fmt.Errorf("%s: %w", m.name, err)
	}
	return m.start(ctx)
}

// freeze outlasts the lease, so the process wakes to find itself replaced.
func (m *member) freeze(ctx context.Context, d dice) error {
	if err := m.process.Signal(syscall.SIGSTOP); err != nil {
		return fmt.Errorf("%s: %w", m.name, err)
	}
	return errors.Join(sleep(ctx, lease+d.between(500*time.Millisecond, lease)), m.process.Signal(syscall.SIGCONT))
}

func (m *member) Close() error {
	if m.process == nil || m.alive() != nil {
		return nil
	}
	return m.process.Kill()
}
