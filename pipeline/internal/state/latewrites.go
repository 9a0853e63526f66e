package state

import (
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// maxLateWriteBytes bounds the ids in the state, which is saved every second.
const maxLateWriteBytes = 256 << 10

// LateWrites returns the documents that a put on its way may bring back.
func (s *State) LateWrites() []model.LateWrites { return slices.Clone(s.doc.LateWrites) }

// AddLateWrites joins reports that end at about the same time, so that they stay few.
func (s *State) AddLateWrites(w model.LateWrites) {
	w.Until = w.Until.Truncate(time.Minute).Add(time.Minute)
	var others []model.LateWrites
	var earlier []string
	for _, old := range s.doc.LateWrites {
		if old.Index == w.Index && old.Until.Equal(w.Until) && len(old.IDs) > 0 {
			earlier = old.IDs
		} else {
			others = append(others, old)
		}
	}
	w.IDs = union(earlier, w.IDs)
	s.doc.LateWrites = append(others, w)
}

// PruneLateWrites follows a check, begun at a time, of the reports in checked. It
// drops those that had ended by then, and the ids of those that do not fit. The check leaves
// out the ids of a server that is down, so none ends meanwhile.
func (s *State) PruneLateWrites(checked []model.LateWrites, began time.Time) {
	var kept []model.LateWrites
	room := maxLateWriteBytes
	for _, w := range s.doc.LateWrites {
		wasChecked := slices.ContainsFunc(checked, func(old model.LateWrites) bool {
			return old.Index == w.Index && old.Until.Equal(w.Until) && slices.Equal(old.IDs, w.IDs)
		})
		for _, id := range w.IDs {
			room -= len(id) + len(`"",`)
		}
		g, exists := s.Generation(w.Index)
		switch ended := wasChecked && w.Until.Before(began) && len(g.Gaps.Down) == 0; {
		case ended && (len(w.IDs) == 0 || exists && Halted(g) != ""):
			s.RequestReconcile(w.Index, "writes may have landed late")
		case ended:
		case wasChecked && room < 0 && len(w.IDs) > 0:
			kept = append(kept, model.LateWrites{Index: w.Index, Until: w.Until})
		default:
			kept = append(kept, w)
		}
	}
	s.doc.LateWrites = kept
}
