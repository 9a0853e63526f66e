package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"
)

// The index forgets a delete after index.gc_deletes, and when a shard restarts.
// A put that lands after that brings the document back. So a sink reports the
// ids of each put that may land out of turn, and the leader watches them.
const (
	// lateWriteLimit is how long a request is taken to be able to land. Linux
	// gives up sending after about as long.
	lateWriteLimit = 15 * time.Minute
	// A writer that died cannot report. Its successor reports its own first
	// deletes instead: so many, for so long.
	inheritedDeletes = 1000
	inheritedFor     = time.Minute
	// maxWatchedBytes bounds the ids in the state, which is saved every second.
	maxWatchedBytes = 256 << 10
	// reportPatience is how long a sink that must stop keeps trying to report.
	reportPatience = 2 * time.Second
)

// watch names documents that a late write can bring back until a time. One
// whose ids were too many to keep has none, and ends in a reconcile.
type watch struct {
	Index string    `json:"index"`
	IDs   []string  `json:"ids,omitempty"`
	Until time.Time `json:"until"`
}

// suspects are the documents that a sink has yet to report.
type suspects map[documentKey]struct{}

func (s suspects) add(events []Event, op Op) {
	for _, e := range events {
		if e.Op == op {
			s[documentKey{e.Index, e.ID}] = struct{}{}
		}
	}
}

// inheritance is what is left of a successor's duty to report its deletes.
type inheritance struct {
	until   time.Time
	deletes int
}

// Inherit tells the sink that its predecessor may have left a write on its way.
func (a *applier) Inherit() {
	a.inherited = inheritance{time.Now().Add(inheritedFor), inheritedDeletes}
}

// answered is an error that can tell whether the cluster is done with the request.
type answered interface {
	error
	Answered() bool
}

// write sends events, and adds to late those that a write may yet bring back.
func (a *applier) write(ctx context.Context, events []Event, stillOwner func(context.Context) error, late suspects) ([]Rejection, error) {
	if time.Now().Before(a.inherited.until) {
		for i, e := range events {
			if e.Op == Delete && a.inherited.deletes > 0 {
				a.inherited.deletes--
				late.add(events[i:i+1], Delete)
			}
		}
	}
	rejections, err := a.Cluster.Write(ctx, events)
	answer, ok := errors.AsType[answered](err)
	inFlight := err != nil && (!ok || !answer.Answered())
	// Whoever still owns the documents after the answer has had no successor.
	if inFlight || stillOwner(ctx) != nil {
		late.add(events, Put)
	}
	return rejections, err
}

// reportLate stores the suspects for the leader. It outlasts ctx for a moment,
// because the end of a sink's work is what cuts a request off.
func (a *applier) reportLate(ctx context.Context, late suspects) error {
	if len(late) == 0 {
		return nil
	}
	ids := map[string][]string{}
	for key := range late {
		ids[key.index] = append(ids[key.index], key.id)
	}
	request := Request{ID: rand.Text(), Action: askWatch}
	for index, ids := range ids {
		request.Watches = append(request.Watches, watch{Index: index, IDs: ids, Until: time.Now().Add(lateWriteLimit)})
	}
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		_ = sleep(patient, reportPatience) // it ends early once the report is stored
		cancel()
	})()
	err := changeInbox(patient, a.Options, func(inbox *Inbox) bool {
		inbox.remove(request.ID)
		inbox.Requests = append(inbox.Requests, request)
		return true
	})
	if err != nil {
		a.Log.Warn("cannot store that a write may land late; if it brings a deleted document back, `tidemark verify --repair` mends that",
			"documents", len(late), "error", err)
	}
	return err
}

// serveWatch moves a sink's report from the inbox to the state.
func (t *term) serveWatch(ctx context.Context, request Request) error {
	t.keeper.with(func(s *State) {
		for _, w := range request.Watches {
			s.addWatch(w)
		}
	})
	if err := t.keeper.save(ctx); err != nil {
		return err
	}
	return t.discard(ctx, request.ID)
}

// addWatch joins watches that end at about the same time, so that they stay few.
// It changes nothing in place, because copies of the state share the list.
func (s *State) addWatch(w watch) {
	w.Until = w.Until.Truncate(time.Minute).Add(time.Minute)
	var others []watch
	for _, old := range s.Watches {
		if old.Index == w.Index && old.Until.Equal(w.Until) && len(old.IDs) > 0 {
			w.IDs = slices.Concat(old.IDs, w.IDs)
		} else {
			others = append(others, old)
		}
	}
	w.IDs = slices.Compact(slices.Sorted(slices.Values(w.IDs)))
	s.Watches = append(others, w)
}

// pruneWatches follows a look, begun at a time, at the watches in seen. It drops
// those that had ended, and the ids of those that do not fit.
func (s *State) pruneWatches(seen []watch, began time.Time) {
	var kept []watch
	room := maxWatchedBytes
	for _, w := range s.Watches {
		looked := slices.ContainsFunc(seen, func(old watch) bool {
			return old.Index == w.Index && old.Until.Equal(w.Until) && slices.Equal(old.IDs, w.IDs)
		})
		for _, id := range w.IDs {
			room -= len(id) + len(`"",`)
		}
		switch ended := looked && w.Until.Before(began); {
		case ended && len(w.IDs) == 0:
			s.doubt(w.Index, "many writes may have landed late")
		case ended:
		case looked && room < 0:
			kept = append(kept, watch{Index: w.Index, Until: w.Until})
		default:
			kept = append(kept, w)
		}
	}
	s.Watches = kept
}

// tendWatches is the chore that mends a late write while nobody waits.
func (t *term) tendWatches(ctx context.Context) error {
	began, watches := time.Now(), t.keeper.snapshot().Watches
	if len(watches) == 0 {
		return nil
	}
	if err := t.deleteReturned(ctx, watches); err != nil {
		return err
	}
	t.changeJobs(func(s *State) { s.pruneWatches(watches, began) })
	// Resting keeps a long list from becoming a load on MySQL.
	return sleep(ctx, min(10*time.Since(began), 30*time.Second))
}

// landWatched follows a landing. It returns once no reported write that landed
// before the call shows a deleted document in the indexes.
func (t *term) landWatched(ctx context.Context, indexes []string) error {
	// The inbox is read first, because a report leaves it only once the state has it.
	inbox, err := retryValue(ctx, t.Log, "read requests", func() (Inbox, error) {
		inbox, _, err := t.Store.LoadInbox(ctx)
		return inbox, err
	})
	if err != nil {
		return err
	}
	watches := slices.Clone(t.keeper.snapshot().Watches)
	for _, request := range inbox.Requests {
		watches = append(watches, request.Watches...)
	}
	watches = slices.DeleteFunc(watches, func(w watch) bool { return !slices.Contains(indexes, w.Index) })
	if len(watches) == 0 {
		return nil
	}
	if err := t.deleteReturned(ctx, watches); err != nil {
		return err
	}
	return t.land(ctx, indexes)
}

// deleteReturned has the lanes read again each watched document that the index
// has and MySQL lacks. A generation that is not followed is owed a reconcile anyway.
func (t *term) deleteReturned(ctx context.Context, watches []watch) error {
	if t.publisher != nil { // or deletes that wait in Kafka would be sent again and again
		if err := t.publisher.AwaitSinks(ctx); err != nil {
			return err
		}
	}
	for _, w := range watches {
		target := t.target(w.Index)
		if target == nil || !target.following.Load() {
			continue
		}
		for ids := range slices.Chunk(w.IDs, t.PageSize) {
			returned, err := retryValue(ctx, t.Log, "look for deleted documents that came back", func() ([]string, error) {
				return t.returnedAmong(ctx, target, ids)
			})
			if err != nil {
				return err
			}
			published := make(chan struct{})
			r := newReceipt(func() { close(published) })
			t.lanes.addPage(target, returned, false, r)
			r.release()
			if err := await(ctx, published); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *term) returnedAmong(ctx context.Context, target *target, ids []string) (returned []string, err error) {
	absent, err := target.plan.Absent(ctx, ids)
	if is[*RowError](err) || errors.Is(err, ErrBatchTooLarge) {
		return ids, nil // the lanes find the row at fault, or a size that fits
	}
	if err != nil || len(absent) == 0 {
		return nil, err
	}
	stored, err := t.Cluster.Fetch(ctx, target.index, absent)
	if err != nil {
		return nil, errors.Join(t.checkIndexes(ctx, target.generation.Alias), err)
	}
	for i, document := range stored {
		if document.Body != nil {
			returned = append(returned, absent[i])
		}
	}
	return returned, nil
}
