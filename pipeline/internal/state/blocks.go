package state

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// refusalRest is how long an index whose writes did not get through counts as blocked.
const refusalRest = 10 * time.Second

// NoteRefusal blocks an index for a time, on a sink's word.
func (s *State) NoteRefusal(refusal model.Refusal) {
	s.changeGeneration(refusal.Index, func(g *model.Generation) {
		if g.Block.Cause == "" || !g.Block.Until.IsZero() {
			g.Block.Cause, g.Block.Fix = "the cluster refuses them: "+refusal.Reason, "find what overloads that index"
			g.Block.Since, g.Block.Until = earliest(g.Block.Since, s.now()), s.now().Add(refusalRest)
		}
	})
}

// NoteBlocks records which indexes take no writes. All indexes share the topic, so a
// blocked one is skipped if another could go on. Alone, it holds the flow back
// instead, which costs nothing to recover from.
func (s *State) NoteBlocks(found map[string]model.Block) {
	blocks := map[string]model.Block{}
	for _, g := range s.doc.Generations {
		if s.now().Before(g.Block.Until) {
			blocks[g.Index()] = g.Block
		}
	}
	maps.Copy(blocks, found)
	othersCanGoOn := slices.ContainsFunc(s.doc.Generations, func(g model.Generation) bool {
		_, blocked := blocks[g.Index()]
		g.Skipped = false
		return !blocked && Halted(g) == ""
	})
	for i := range s.doc.Generations {
		g := &s.doc.Generations[i]
		block, blocked := blocks[g.Index()]
		if !blocked {
			g.Block, g.Skipped = model.Block{}, false
			continue
		}
		block.Since = earliest(g.Block.Since, s.now())
		g.Block = block
		if othersCanGoOn && Halted(*g) == "" {
			s.skip(g)
		}
	}
}

func (s *State) skip(g *model.Generation) {
	if g.Shape != "" && s.doc.Applied.Server != "" {
		g.Resume = &model.Resume{Position: s.doc.Applied, Shape: g.Shape}
	}
	g.Skipped, g.Shape = true, ""
}

// NoteApplied records that the followed indexes have taken all that was acknowledged in an earlier state.
func (s *State) NoteApplied(earlier *State, followed []string) {
	s.doc.Applied = earlier.doc.Checkpoint
	taken := map[string]bool{}
	for _, index := range followed {
		was, _ := earlier.Generation(index)
		if g := s.generation(index); g != nil && g.Shape != "" {
			g.AppliedJobs, taken[index] = was.EndedJobs, true
			// While reconciles follow each other, the index is as new as the last of them.
			if to := earliest(was.ReconciledTo, s.doc.Health.ReplicatedTo); !was.ReconciledTo.IsZero() && to.After(g.SyncedTo) && Incomplete(*g) == nil {
				g.SyncedTo = to
			}
		}
	}
	s.noteJobsApplied(earlier, taken)
}
