package state

import (
	"encoding/json"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

const seriesIndex = "items-000001"

func stateForSeries(doc model.State) *State {
	return New(doc, func(kind model.JobKind) Traits { return Traits{BlocksWait: true, FullPass: kind == model.JobReconcile} })
}

// runNewest runs the newest job for a second, and returns the state as the next term loads it.
func runNewest(t *testing.T, s *State) *State {
	t.Helper()
	id := strconv.Itoa(s.LastJob())
	s.BeginJob(id, 0)
	time.Sleep(time.Second)
	s.FinishJob(id)
	var doc model.State
	stored, err := json.Marshal(s.Document())
	if err == nil {
		err = json.Unmarshal(stored, &doc)
	}
	if err != nil {
		t.Fatal(err)
	}
	return stateForSeries(doc)
}

func TestASeriesLastsWhileJobsFollowEachOther(t *testing.T) {
	for kind, change := range map[model.JobKind]func(*State){
		model.JobReconcile: func(s *State) {
			s.RequestReconcile(seriesIndex, "no path")
			s.NoteReconcileTrigger(seriesIndex, model.Trigger{Table: "rates", Reason: "no path"})
		},
		model.JobFanOut:  func(s *State) { s.RequestFanOut(seriesIndex, model.Lookup{Table: "rates", Values: []string{"1"}}) },
		model.JobCascade: func(s *State) { s.RequestCascade(seriesIndex, model.KeySearch{Table: "rates", Values: []string{"1"}}) },
	} {
		synctest.Test(t, func(t *testing.T) {
			s := stateForSeries(model.State{Generations: []model.Generation{{Alias: "items", Number: 1, Role: model.Live}}})
			requires := func(jobs int, since time.Time) {
				t.Helper()
				g, _ := s.Generation(seriesIndex)
				if got := s.Series(g); len(got) != 1 || got[0].Table != "rates" || got[0].Kind != kind || got[0].Jobs != jobs || !got[0].Since.Equal(since) {
					t.Errorf("want %d %s jobs since %s, got %+v", jobs, kind, since, got)
				}
			}
			began := time.Now()
			for range 2 * endedJobsKept {
				change(s)
				change(s) // joins the waiting job
				s = runNewest(t, s)
			}
			requires(2*endedJobsKept, began)
			time.Sleep(time.Minute)
			change(s)
			requires(1, time.Now())
		})
	}
}

func TestAnObstacleIsOnlyAsOldAsTheLastAdvance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := stateForSeries(model.State{Jobs: []model.Job{{ID: "1", State: model.JobRunning}}})
		meetAfter := func(pause time.Duration) time.Duration {
			time.Sleep(pause)
			s.NoteObstacle("1", "busy", "wait")
			job, _ := s.Job("1")
			return time.Since(s.Obstacle(job).Since)
		}
		meetAfter(0)
		s.NoteObstaclePassed("1", "another fix")
		if age := meetAfter(time.Second); age != time.Second {
			t.Errorf("met again, it is %s old", age)
		}
		s.NoteProgress("1", model.JobProgress{Rows: 1})
		if age := meetAfter(time.Second); age != 0 {
			t.Errorf("after an advance it is %s old", age)
		}
		s.NoteObstaclePassed("1", "wait")
		if age := meetAfter(time.Second); age != 0 {
			t.Errorf("after it was passed it is %s old", age)
		}
		if age := meetAfter(2 * obstacleMemory); age != 0 {
			t.Errorf("after a long time without it, it is %s old", age)
		}
	})
}
