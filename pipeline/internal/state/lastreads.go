package state

import (
	"maps"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// ResumePosition is the checkpoint, with all that is needed to judge a server that has taken another's place.
func (s *State) ResumePosition() model.Position {
	return s.doc.Checkpoint.WithLastReads(s.doc.LastReads)
}

// NoteReading must be stored before any process reads a document of this term from the servers.
func (s *State) NoteReading(servers map[string]model.LastRead) {
	unfinished := map[string]model.LastRead{}
	for name, read := range servers {
		read.GTIDs = ""
		unfinished[name] = read
	}
	s.NoteStoppedReading(s.doc.Epoch, unfinished)
}

// NoteStoppedReading takes what the leader of an epoch last saw of the servers, unless another term has begun since.
func (s *State) NoteStoppedReading(epoch watermark.Epoch, servers map[string]model.LastRead) {
	if epoch != s.doc.Epoch {
		return
	}
	reads := map[string]model.LastRead{}
	maps.Copy(reads, s.doc.LastReads)
	maps.Copy(reads, servers)
	s.doc.LastReads = reads
}
