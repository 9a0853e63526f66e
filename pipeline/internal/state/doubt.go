package state

import "github.com/tidemark/tidemark/internal/model"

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

func (s *State) doubt(g *model.Generation) { g.InDoubtUntil = s.now().Add(model.LateWriteLimit) }
