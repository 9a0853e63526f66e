package simulation

import (
	"strconv"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// wantReconciles checks how many the state lists.
func (s *story) wantReconciles(want int) {
	s.t.Helper()
	s.locked(func() {
		var causes []string
		for _, job := range s.store.state.Jobs {
			if job.Kind == model.JobReconcile {
				causes = append(causes, job.Cause)
			}
		}
		if len(causes) != want {
			s.t.Errorf("reconciles: %q, want %d", causes, want)
		}
	})
}

// addPages adds rows enough for several pages of a job.
func (s *story) addPages() {
	for i := range 40 {
		s.set("row"+strconv.Itoa(i), row{exists: true, Brand: popularBrand})
	}
}

// blockLive keeps the live index from taking writes for a minute, in which the previous one must get every change.
func (s *story) blockLive() {
	s.locked(func() { s.live().blocked = true })
	s.set("a", row{exists: true, Brand: 2})
	time.Sleep(time.Minute)
	s.locked(func() {
		s.checkEqual(alias + "-000001")
		if g := s.store.state.Generations[1]; !g.Skipped {
			s.t.Errorf("%s is not skipped", g.Index())
		}
		s.live().blocked = false
	})
	s.sync()
}

// leadWithTwoGenerations goes through Kafka, so that a blocked one is skipped.
func (s *story) leadWithTwoGenerations() {
	s.useKafka = true
	s.addPages()
	s.lead()
	s.rebuild(definition())
	time.Sleep(3 * time.Second)
}

func TestBlockedIndexCatchesUpFromBeforeWhatKafkaHeld(t *testing.T) {
	tell(t, func(s *story) {
		s.leadWithTwoGenerations()
		s.blockLive()
		s.wantReconciles(0)
	})
}

func TestBlockedIndexGetsTheDroppedPagesOfAFanOut(t *testing.T) {
	tell(t, func(s *story) {
		s.leadWithTwoGenerations()
		s.locked(func() { s.renameBrand(popularBrand, 0) })
		time.Sleep(200 * time.Millisecond)
		// Both generations' jobs are held until the index is past the change, so that the log no longer brings it.
		released := make(chan struct{})
		s.before("Resolve", func() {
			s.before("Resolve", func() { <-released })
			<-released
		})
		time.Sleep(3 * time.Second)
		s.locked(func() { s.live().blocked = true })
		close(released)
		s.blockLive()
		s.wantReconciles(0)
	})
}

func TestBlockedRebuildGoesBackToWhatItsIndexTook(t *testing.T) {
	tell(t, func(s *story) {
		s.useKafka = true
		s.addPages()
		s.lead()
		time.Sleep(3 * time.Second)
		s.before("Write", func() {
			s.locked(func() {
				next := s.cluster.indexes[alias+"-000002"]
				next.blocked = true
				s.after(time.Minute, func() { next.blocked = false })
			})
		})
		s.rebuild(definition())
		s.sync()
		s.wantReconciles(0)
	})
}
