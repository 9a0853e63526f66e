package simulation

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// The simulated index fails a test when a document goes backwards or a wait promises too much.
func TestRangeThatIsOvertaken(t *testing.T) {
	changes := map[string]func(*story){
		"by an update": func(s *story) { s.put("a", row{exists: true, Brand: 2}, 0) },
		"by a delete":  func(s *story) { s.put("a", row{}, 0) },
		"by a rename":  func(s *story) { s.renameBrand(1, 0) },
		"by a delete, and more changes than a lane remembers": func(s *story) {
			s.put("a", row{}, 0)
			s.after(time.Second, func() {
				var others model.Stale
				for i := range 70_000 {
					others.IDs = append(others.IDs, fmt.Sprint("absent ", i))
				}
				s.table.log = append(s.table.log, commit{stale: others, at: time.Now()})
				s.commit(commit{}, 0)
			})
		},
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.before("RangeRead", func() {
					s.locked(func() { change(s) })
					time.Sleep(2 * gcDeletes)
				})
				s.lead()
				s.must(s.wait(s.ctx, s.client))
			})
		})
	}
}

// The search for the key's holders cannot find a document that is not yet written.
func TestRangeFromBeforeACascade(t *testing.T) {
	tell(t, func(s *story) {
		s.set("a", row{exists: true, Tag: 1})
		s.before("RangeRead", func() {
			s.locked(func() {
				s.table.set("a", row{exists: true})
				s.commit(commit{stale: model.Stale{KeySearch: []model.KeySearch{{Field: []string{"Tag"}, Values: []string{"1"}}}}}, 0)
			})
			time.Sleep(gcDeletes)
		})
		s.lead()
		s.must(s.wait(s.ctx, s.client))
	})
}

func TestRangesResumeSeparately(t *testing.T) {
	tell(t, func(s *story) {
		const rows, ranges = 120, 3
		s.tuning.Lanes, s.tuning.MaxRowsPerSecond = 4*ranges, 10
		for i := range rows {
			s.set(fmt.Sprintf("%03d", i), row{exists: true, Brand: 1})
		}
		s.locked(func() { s.leader = s.start() })
		s.must(s.until(s.ctx, func() bool { return len(s.store.state.Jobs) > 0 && s.store.state.Jobs[0].Rows >= rows/3 }))
		s.stopLeader()
		if left := s.store.state.Jobs[0].Ranges; len(left) != ranges-1 {
			s.t.Fatalf("the job has stored %+v beside its cursor, want %d ranges", left, ranges-1)
		}
		s.lead()
		s.locked(func() {
			if written := s.cluster.indexes[s.cluster.aliased[alias]].sequence; written != rows+2 {
				s.t.Errorf("%d writes for %d documents", written, rows+2)
			}
		})
	})
}
