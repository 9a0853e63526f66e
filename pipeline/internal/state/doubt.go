package state

import (
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// A write that is spared leaves an older version in the index, and a write that was left on its way
// would beat that. Where nobody knows which documents such writes are for, the whole generation is in doubt.

// NoteWriting must be stored before a term's lanes write to the indexes themselves.
func (s *State) NoteWriting() { s.doc.Settled = false }

// NoteSettled follows the end of a term in which no write was given up.
func (s *State) NoteSettled() { s.doc.Settled = true }

// inheritDoubt begins a term.
func (s *State) inheritDoubt() {
	if !s.doc.Settled {
		s.doubtAll()
	}
	s.doc.Settled = true
	for i := range s.doc.Generations {
		// Sinks drop its events, even one whose request got no answer.
		if g := &s.doc.Generations[i]; g.Skipped || g.Paused != "" {
			s.doubt(g)
		}
	}
}

func (s *State) doubtAll() {
	for i := range s.doc.Generations {
		s.doubt(&s.doc.Generations[i])
	}
}

func (s *State) doubt(g *model.Generation) {
	g.InDoubtUntil, g.InDoubtEpoch = s.now().Add(model.LateWriteLimit), s.doc.Epoch
}

// InDoubt reports whether writes that nobody can name may still land in an index.
func (s *State) InDoubt(index string) bool {
	g, _ := s.Generation(index)
	return s.now().Before(g.InDoubtUntil)
}

// safeFrom is the first epoch whose writes pass all those that put g in doubt.
func (s *State) safeFrom(g model.Generation) watermark.Epoch {
	return min(g.InDoubtEpoch+1, s.doc.Epoch)
}

// AtRiskOfLateWrite returns a test for the documents of an index whose version a write on its way may beat.
func (s *State) AtRiskOfLateWrite(index string) func(id string, stored watermark.Version) bool {
	reported := map[string]bool{}
	var safeFrom watermark.Epoch
	if g, _ := s.Generation(index); s.InDoubt(index) {
		safeFrom = s.safeFrom(g)
	}
	for _, w := range s.doc.LateWrites {
		for i := 0; w.Index == index && i < len(w.IDs); i++ {
			reported[w.IDs[i]] = true
		}
	}
	return func(id string, stored watermark.Version) bool { return reported[id] || stored.Epoch() < safeFrom }
}

// NoteComparedInDoubt has an index searched for late writes from a sequence number on, and compared again once none can
// land. A late put may be for a row that came and went in the changes that the comparison stands for, and nothing names that id.
func (s *State) NoteComparedInDoubt(index string, sequence int64) {
	g, _ := s.Generation(index)
	noted := slices.ContainsFunc(s.doc.LateWrites, func(w model.LateWrites) bool {
		return w.Index == index && w.Unnamed.Before != 0 && !w.Until.Before(g.InDoubtUntil)
	})
	if !noted {
		unnamed := model.UnnamedWrites{Before: s.safeFrom(g), Sequence: sequence}
		s.doc.LateWrites = append(slices.Clip(s.doc.LateWrites), model.LateWrites{Index: index, Until: g.InDoubtUntil, Unnamed: unnamed})
	}
}

// NoteSearchedUpTo records that none of a report's unnamed writes is left below a sequence number.
func (s *State) NoteSearchedUpTo(report model.LateWrites, sequence int64) {
	s.doc.LateWrites = slices.Clone(s.doc.LateWrites)
	for i, w := range s.doc.LateWrites {
		if w.Index == report.Index && w.Unnamed == report.Unnamed {
			s.doc.LateWrites[i].Unnamed.Sequence = max(w.Unnamed.Sequence, sequence)
		}
	}
}
