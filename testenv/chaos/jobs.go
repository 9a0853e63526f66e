package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/testenv/internal/poll"
)

type job struct {
	ID, Kind, Index, Generation, State, Cause, Outcome string
	Created, Ended                                     time.Time
}

// jobLog has every job that a leader has saved. `status` lists only the latest.
type jobLog struct {
	mu       sync.Mutex
	revision uint64
	byNumber map[int]job
}

// read takes in the state document.
func (l *jobLog) read(document []byte) error {
	var saved struct {
		Value struct {
			Revision uint64
			Jobs     []job
		}
	}
	if err := json.Unmarshal(document, &saved); err != nil {
		return fmt.Errorf("the saved state: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if saved.Value.Revision < l.revision { // its answer was overtaken
		return nil
	}
	l.revision = saved.Value.Revision
	for _, j := range saved.Value.Jobs {
		number, err := strconv.Atoi(j.ID)
		if err != nil {
			return fmt.Errorf("a job's id: %w", err)
		}
		l.byNumber[number] = j
	}
	return nil
}

// since returns the jobs with a number above after, and the highest number.
func (l *jobLog) since(after int) (jobs []job, last int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, last = range slices.Sorted(maps.Keys(l.byNumber)) {
		if last > after {
			jobs = append(jobs, l.byNumber[last])
		}
	}
	return jobs, last
}

// openOn names the generations that have a job which has not ended.
func (l *jobLog) openOn() (generations []string) {
	jobs, _ := l.since(0)
	for _, j := range jobs {
		if j.Ended.IsZero() {
			generations = append(generations, j.Generation)
		}
	}
	return generations
}

// runJob asks for a job and waits until it is done. The command is ended once the job is stored, or it would
// take the lease from a dead leader and do the work where no fault reaches it.
func (w *world) runJob(ctx context.Context, kind string, x *index, flags ...string) error {
	_, before := w.jobs.since(0)
	find := func() (job, bool) {
		jobs, _ := w.jobs.since(before)
		if at := slices.IndexFunc(jobs, func(j job) bool { return j.Kind == kind && j.Index == x.alias }); at >= 0 {
			return jobs[at], true
		}
		return job{}, false
	}
	err := poll.Until(ctx, func() error {
		if _, stored := find(); stored {
			return nil
		}
		command, err := w.operator.Start(append([]string{kind, x.alias}, flags...)...)
		if err != nil {
			return err
		}
		for _, stored := find(); !stored && ctx.Err() == nil; _, stored = find() {
			select {
			case <-command.Exited(): // as it does while a server is down
				w.note("%s ended, and no job is stored: %s", command, command.Log())
				return fmt.Errorf("%s: %s", command, command.Log())
			case <-time.After(20 * time.Millisecond):
			}
		}
		if err := command.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
			return err
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	var j job
	err = poll.Until(ctx, func() error {
		j, _ = find()
		if j.Ended.IsZero() {
			return fmt.Errorf("job %s, the %s of %s, is %s", j.ID, kind, x.alias, j.State)
		}
		return nil
	})
	// A rebuild may retire the generation that is being replayed.
	if err == nil && j.State != "done" && (kind == "rebuild" || j.State == "failed") {
		err = fmt.Errorf("job %s, the %s of %s, is %s: %s", j.ID, kind, x.alias, j.State, j.Outcome)
	}
	return err
}

// keepRebuilding rebuilds one index after another until the round's faults are mended. None has a second
// turn, so every generation lives to be compared.
func (w *world) keepRebuilding(ctx context.Context, mended <-chan struct{}) error {
	for range w.indexes {
		select {
		case <-mended:
			return nil
		default:
		}
		x := w.indexes[w.rebuildTurn%len(w.indexes)]
		w.rebuildTurn++
		if !x.claim() {
			continue
		}
		w.note("rebuilding %s", x.alias)
		ctx, cancel := context.WithTimeout(ctx, patience)
		err := w.runJob(ctx, "rebuild", x)
		cancel()
		if err != nil {
			return err
		}
		w.note("rebuilt %s", x.alias)
	}
	return nil
}

// deleteIndex takes the generations of an index from under the processes, so they load it anew while it is served.
func (w *world) deleteIndex(ctx context.Context, d dice) error {
	w.backup.busy.Lock()
	defer w.backup.busy.Unlock()
	first := d.IntN(len(w.indexes))
	for i := range w.indexes {
		x := w.indexes[(first+i)%len(w.indexes)]
		if !x.claim() {
			continue
		}
		for _, generation := range x.generations {
			w.note("deleting %s", generation)
			w.history.retire(generation)
			if _, err := w.engine.ask(ctx, http.MethodDelete, "/"+generation+"?ignore_unavailable=true"); err != nil {
				return err
			}
		}
		return nil
	}
	return errors.New("every index has been rebuilt in this round")
}

func (w *world) replay(ctx context.Context, d dice) error {
	from := fmt.Sprintf("%ds", 5+d.IntN(30))
	var replays errgroup.Group
	for _, x := range w.indexes {
		replays.Go(func() error { return w.runJob(ctx, "replay", x, "--from", from) })
	}
	return replays.Wait()
}
