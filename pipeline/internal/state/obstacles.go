package state

import (
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// obstacleMemory is longer than the pause between two attempts. An obstacle that is not met again within it has gone.
const obstacleMemory = time.Minute

// NoteObstacle records that an attempt to advance a job has come to nothing. It outlives the term.
func (s *State) NoteObstacle(id, cause, fix string) {
	s.changeJob(id, func(job *model.Job) {
		now := s.now()
		job.Obstacle = model.Obstacle{Cause: cause, Fix: fix, Rows: job.Rows, Since: earliest(s.Obstacle(*job).Since, now), Seen: now}
	})
}

// NoteObstaclePassed forgets a job's obstacle if it has that fix. Not every part of a job counts rows.
func (s *State) NoteObstaclePassed(id, fix string) {
	s.changeJob(id, func(job *model.Job) {
		if job.Obstacle.Fix == fix {
			job.Obstacle = model.Obstacle{}
		}
	})
}

// Obstacle returns what still keeps a running job from advancing, or the zero value.
func (s *State) Obstacle(job model.Job) model.Obstacle {
	if o := job.Obstacle; job.State == model.JobRunning && job.Rows == o.Rows && s.now().Sub(o.Seen) < obstacleMemory {
		return o
	}
	return model.Obstacle{}
}
