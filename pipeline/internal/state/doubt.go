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

// AtRiskOfLateWrite returns a test for the documents of an index whose version a write on its way may beat.
// A write of the present term passes all that earlier ones left.
func (s *State) AtRiskOfLateWrite(index string) func(id string, stored watermark.Version) bool {
	reported := map[string]bool{}
	g, _ := s.Generation(index)
	var safeFrom watermark.Epoch
	if s.now().Before(g.InDoubtUntil) {
		safeFrom = min(g.InDoubtEpoch+1, s.doc.Epoch)
	}
	for _, w := range s.doc.LateWrites {
		for i := 0; w.Index == index && i < len(w.IDs); i++ {
			reported[w.IDs[i]] = true
		}
	}
	return func(id string, stored watermark.Version) bool { return reported[id] || stored.Epoch() < safeFrom }
}

// NoteComparedInDoubt has an index compared again once no write can land. A late put may be for a row
// that came and went in the changes that the comparison stands for, and nothing names that id.
func (s *State) NoteComparedInDoubt(index string) {
	g, _ := s.Generation(index)
	noted := slices.ContainsFunc(s.doc.LateWrites, func(w model.LateWrites) bool {
		return w.Index == index && len(w.IDs) == 0 && !w.Until.Before(g.InDoubtUntil)
	})
	if s.now().Before(g.InDoubtUntil) && !noted {
		s.doc.LateWrites = append(slices.Clip(s.doc.LateWrites), model.LateWrites{Index: index, Until: g.InDoubtUntil})
	}
}
