package state

import (
	"slices"

	"github.com/tidemark/tidemark/internal/model"
)

// NoteBlocks records which indexes take no writes. All indexes share the lanes and
// the topic, so a blocked one is skipped if another could go on. Alone, it holds
// the flow back instead, which costs nothing to recover from.
func (s *State) NoteBlocks(blocks map[string]model.Block) {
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
		if g.Block = block; othersCanGoOn && Halted(*g) == "" {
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

// canCatchUp reports whether the log after g.Resume names all that g has missed.
// It does not if the events of a job may have been dropped too.
func (s *State) canCatchUp(g model.Generation, shape string) bool {
	interrupted := s.openJob(g.Index(), func(j model.Job) bool {
		wroteNothing := s.traits(j.Kind).ReadOnly || j.Scheduled() && j.Report.Differences() == 0
		return j.Started && j.From == nil && !wroteNothing
	})
	return g.Resume != nil && g.Resume.Shape == shape && g.EndedJobs == g.AppliedJobs && interrupted == nil
}

// requestCatchUp sends an open catch-up back to its start, because its last writes may have been dropped.
func (s *State) requestCatchUp(g model.Generation) {
	if open := s.openJob(g.Index(), func(j model.Job) bool { return j.From != nil }); open != nil {
		open.JobProgress = model.JobProgress{}
	} else if !s.fullPassAhead(g.Index()) {
		s.addJob(g, model.Job{Kind: model.JobCatchUp, Cause: "the index took no writes for a time", From: &g.Resume.Position})
	}
}

// NoteApplied records that the followed indexes have taken all that was acknowledged in an earlier state.
func (s *State) NoteApplied(earlier *State, followed []string) {
	s.doc.Applied = earlier.doc.Checkpoint
	for _, index := range followed {
		was, _ := earlier.Generation(index)
		if g := s.generation(index); g != nil && g.Shape != "" {
			g.AppliedJobs = was.EndedJobs
			// While reconciles follow each other, the index is as new as the last of them.
			if to := earliest(was.ReconciledTo, s.doc.Health.ReplicatedTo); !was.ReconciledTo.IsZero() && to.After(g.SyncedTo) && Incomplete(*g) == nil {
				g.SyncedTo = to
			}
		}
	}
}
