package state

import (
	"maps"

	"github.com/tidemark/tidemark/internal/model"
)

// ResumePosition is the checkpoint, with all that is needed to judge a server that has taken another's place.
func (s *State) ResumePosition() model.Position {
	return s.doc.Checkpoint.WithLastReads(s.doc.LastReads)
}

// NoteReading must be stored before any process reads a document of this term from the servers.
func (s *State) NoteReading(servers []string) {
	reads := map[string]model.LastRead{}
	maps.Copy(reads, s.doc.LastReads)
	for _, name := range servers {
		reads[name] = model.LastRead{Epoch: s.doc.Epoch}
	}
	s.doc.LastReads = reads
}

// NoteStoppedReading takes what a process last saw of each server, unless a later term has read that.
func (s *State) NoteStoppedReading(seen map[string]model.LastRead) {
	reads := maps.Clone(s.doc.LastReads)
	for name, stored := range reads {
		if seen[name].Epoch == stored.Epoch {
			reads[name] = seen[name]
		}
	}
	s.doc.LastReads = reads
}
