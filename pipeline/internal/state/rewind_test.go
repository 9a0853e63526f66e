package state

import (
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func TestJobGoesBackToWhatItsIndexTook(t *testing.T) {
	for name, c := range map[string]struct {
		// meanwhile happens while the sinks apply the first 100 rows.
		meanwhile func(*State)
		want      int64
	}{
		"an open job":                 {func(*State) {}, 100},
		"a job that has ended":        {func(s *State) { s.FinishJob("1") }, 100},
		"a job that must start again": {func(s *State) { s.StopBeforeMassDelete("1", model.MassDelete{}) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := settled()
			s.RequestReconcile(items, "")
			s.BeginJob("1", 0)
			s.NoteProgress("1", model.JobProgress{Rows: 100})
			acknowledged := s.Clone()
			s.NoteProgress("1", model.JobProgress{Rows: 200})
			c.meanwhile(s)
			s.NoteApplied(acknowledged, []string{items})
			s.NoteBlocks(map[string]model.Block{items: {Cause: "closed"}})
			s.NoteBlocks(nil)
			s.Follow(items, "shape")
			if job, _ := s.Job("1"); !IsOpen(job) || job.Rows != c.want {
				t.Errorf("the job is %s at row %d, want it open at row %d", job.State, job.Rows, c.want)
			}
		})
	}
}

func TestAReconcileWhoseWritesWereDroppedLeavesTheLag(t *testing.T) {
	s := settled()
	s.NoteApplied(s.Clone(), []string{items})
	synced := s.now()
	s.NoteSynced([]string{items}, synced)
	s.RequestReconcile(items, "")
	job, _ := s.BeginJob("1", 0)
	s.NoteRepaired(job)
	s.FinishJob("1")
	s.NoteBlocks(map[string]model.Block{items: {Cause: "closed"}})
	s.NoteBlocks(nil)
	s.Follow(items, "shape")
	s.NoteApplied(s.Clone(), []string{items})
	if g, _ := s.Generation(items); !g.SyncedTo.Equal(synced) {
		t.Errorf("the index counts as synced to %s, want %s", g.SyncedTo, synced)
	}
}
