package generation

import (
	"context"
	"errors"
	"maps"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// storedLocks returns the blocks that an earlier term recorded for locks. A lock outlasts the term that it ends.
func storedLocks(s *state.State) map[string]model.Block {
	locked := map[string]model.Block{}
	for _, g := range s.Generations() {
		if g.Block.TableLocked {
			locked[g.Index()] = g.Block
		}
	}
	return locked
}

// CheckBlocks returns ErrReplan when an index must be skipped because it takes no
// writes, and when it takes them again.
func (m *Manager) CheckBlocks(ctx context.Context) error {
	m.forgetEndedLocks(ctx)
	if err := m.findBlocks(ctx); err != nil {
		return err
	}
	return m.CheckFollowed()
}

func (m *Manager) forgetEndedLocks(ctx context.Context) {
	for index := range m.locked {
		g, exists := m.Lease.Snapshot().Generation(index)
		if exists {
			if _, err := m.Source.Plan(ctx, g.Alias, g.Definition); errors.Is(err, model.ErrLocked) {
				continue
			}
		}
		delete(m.locked, index) // preparing the generation meets any other error again
	}
}

// skipLocked treats a generation that cannot be planned for a lock as blocked. It
// returns the lock's error if no other generation could go on.
func (m *Manager) skipLocked(ctx context.Context, g model.Generation, lock error) error {
	m.locked[g.Index()] = model.Block{Cause: lock.Error(), Fix: "end the session that holds the lock", TableLocked: true}
	if err := m.findBlocks(ctx); err != nil {
		return err
	}
	g, _ = m.Lease.Snapshot().Generation(g.Index())
	if state.Halted(g) == "" {
		return lock
	}
	m.Lease.With(func(s *state.State) { s.StopFollowing(g.Index()) })
	return nil
}

func (m *Manager) findBlocks(ctx context.Context) error {
	before := m.Lease.Snapshot().Generations()
	var created []string
	for _, g := range before {
		if g.Identity != "" && !g.Unlisted {
			created = append(created, g.Index())
		}
	}
	blocks, err := m.Cluster.Blocks(ctx, created)
	if err != nil {
		return err
	}
	maps.Copy(blocks, m.locked)
	m.Lease.With(func(s *state.State) { s.NoteBlocks(blocks) })
	after := m.Lease.Snapshot()
	for _, g := range before {
		now, _ := after.Generation(g.Index())
		if block := now.Block; block.Cause != "" && block.Cause != g.Block.Cause {
			m.Log.Error("an index takes no writes", "index", g.Index(), "cause", block.Cause, "fix", block.Fix)
		} else if block.Cause == "" && g.Block.Cause != "" {
			m.Log.Info("an index takes writes again", "index", g.Index())
		}
	}
	return nil
}
