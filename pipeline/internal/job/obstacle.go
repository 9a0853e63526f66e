package job

import "github.com/tidemark/tidemark/pipeline/internal/state"

// noteObstacle is called at each attempt that comes to nothing, so that the status can name what lasts.
func (w *worker) noteObstacle(cause, fix string) {
	w.env.Lease.With(func(s *state.State) { s.NoteObstacle(w.job.ID, cause, fix) })
}

// showBusy is showWaiting for the load on MySQL, which may never fall.
func (w *worker) showBusy(why string) {
	const fix = "lower that load, or raise scan.max_threads_running and restart the leader"
	w.showWaiting(why)
	if why == "" {
		w.env.Lease.With(func(s *state.State) { s.NoteObstaclePassed(w.job.ID, fix) })
		return
	}
	w.noteObstacle(why, fix)
}
