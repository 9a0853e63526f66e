// Package inbox carries requests to the leader and its replies back, through one
// compare-and-set document in the state index.
package inbox

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/watermark"
)

// Inbox is one process's access to the stored requests.
type Inbox struct {
	store  model.Store
	log    *slog.Logger
	posted async.Broadcast
}

// New returns the inbox that is kept in store.
func New(store model.Store, log *slog.Logger) *Inbox { return &Inbox{store: store, log: log} }

// NextPost returns a channel that is closed when this process next asks for something.
func (in *Inbox) NextPost() <-chan struct{} { return in.posted.Next() }

// Requests returns what is in the inbox, answered or not.
func (in *Inbox) Requests(ctx context.Context) ([]model.Request, error) {
	return retry.Value(ctx, in.log, "read requests", func() ([]model.Request, error) {
		doc, _, err := in.store.Inbox().Load(ctx)
		return doc.Requests, err
	})
}

// Ask hands a request to the leader, whoever that is or becomes, and returns the
// id of the job that it made, if any.
func (in *Inbox) Ask(ctx context.Context, request model.Request) (jobID string, err error) {
	request.ID = rand.Text()
	defer func() {
		tidy, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if err := in.Remove(tidy, request.ID); err != nil {
			in.log.Warn("a request stays in the inbox, where the leader may yet act on it", "action", request.Action, "error", err)
		}
	}()
	for pause := 5 * time.Millisecond; ; pause = min(pause*5/4, 200*time.Millisecond) {
		var reply *model.Reply
		posting := false
		// Posting again covers an inbox that was deleted or restored meanwhile.
		err := in.change(ctx, func(doc *model.Inbox) bool {
			if posted := find(doc, request.ID); posted != nil {
				reply = posted.Reply
				return false
			}
			doc.Requests, posting = append(doc.Requests, request), true
			return true
		})
		if err != nil {
			return "", err
		}
		if reply != nil {
			return reply.JobID, errorOf(reply)
		}
		if posting {
			in.posted.Send()
		}
		if err := async.Sleep(ctx, pause); err != nil {
			return "", err
		}
	}
}

// Reply answers a request, unless its asker has taken it back.
func (in *Inbox) Reply(ctx context.Context, requestID, jobID string, problem error) error {
	reply := &model.Reply{Time: time.Now(), JobID: jobID}
	if problem != nil {
		reply.Problem, reply.Misuse, reply.Paused = problem.Error(), model.IsError[*model.ConfigError](problem), errors.Is(problem, model.ErrPaused)
	}
	return in.change(ctx, func(doc *model.Inbox) bool {
		request := find(doc, requestID)
		if request != nil {
			request.Reply = reply
		}
		return request != nil
	})
}

func errorOf(r *model.Reply) error {
	switch {
	case r.Problem == "":
		return nil
	case r.Misuse:
		return &model.ConfigError{Problem: r.Problem}
	case r.Paused:
		return model.PausedError(r.Problem)
	default:
		return errors.New(r.Problem)
	}
}

// Remove takes requests out.
func (in *Inbox) Remove(ctx context.Context, ids ...string) error {
	return in.change(ctx, func(doc *model.Inbox) bool {
		before := len(doc.Requests)
		doc.Requests = slices.DeleteFunc(doc.Requests, func(r model.Request) bool { return slices.Contains(ids, r.ID) })
		return len(doc.Requests) < before
	})
}

// ReportLoss asks for a reconcile in an epoch above seen. It replaces earlier reports
// under a new id, so that a leader who has already read those does not remove it.
func (in *Inbox) ReportLoss(ctx context.Context, cause string, seen watermark.Epoch) error {
	in.log.Warn("changes may be missing; asking the leader to reconcile", "cause", cause)
	request := model.Request{ID: rand.Text(), Action: model.AskReconcile, Cause: cause, Above: seen}
	return in.change(ctx, func(doc *model.Inbox) bool {
		doc.Requests = slices.DeleteFunc(doc.Requests, func(r model.Request) bool {
			request.Above = max(request.Above, r.Above)
			return r.Action == model.AskReconcile
		})
		doc.Requests = append(doc.Requests, request)
		return true
	})
}

// ReportLateWrites tells the leader of puts that may land out of turn.
func (in *Inbox) ReportLateWrites(ctx context.Context, writes []model.LateWrites) error {
	request := model.Request{ID: rand.Text(), Action: model.AskLateWrites, LateWrites: writes}
	return in.change(ctx, func(doc *model.Inbox) bool {
		if find(doc, request.ID) != nil {
			return false
		}
		doc.Requests = append(doc.Requests, request)
		return true
	})
}

// ReportRefusal tells the leader that an index's writes do not get through.
func (in *Inbox) ReportRefusal(ctx context.Context, refusal model.Refusal) error {
	request := model.Request{ID: rand.Text(), Action: model.AskSkip, Refusal: refusal}
	return in.change(ctx, func(doc *model.Inbox) bool {
		if slices.ContainsFunc(doc.Requests, func(r model.Request) bool { return r.Refusal.Index == refusal.Index }) {
			return false
		}
		doc.Requests = append(doc.Requests, request)
		return true
	})
}

// ReportWork sends the leader what take returns. While the sender's last report is still there
// it takes nothing, so the inbox does not grow when nobody leads.
func (in *Inbox) ReportWork(ctx context.Context, sender string, take func() map[string]model.Work) error {
	id, takeOnce := "work of "+sender, sync.OnceValue(take)
	return in.change(ctx, func(doc *model.Inbox) bool {
		if find(doc, id) != nil {
			return false
		}
		doc.Requests = append(doc.Requests, model.Request{ID: id, Action: model.AskCount, Work: takeOnce()})
		return true
	})
}

func find(doc *model.Inbox, id string) *model.Request {
	if i := slices.IndexFunc(doc.Requests, func(r model.Request) bool { return r.ID == id }); i >= 0 {
		return &doc.Requests[i]
	}
	return nil
}

// change saves what edit does, unless it returns false.
func (in *Inbox) change(ctx context.Context, edit func(*model.Inbox) bool) error {
	return retry.Do(ctx, in.log, "reach the state index", func() error {
		for {
			doc, stamp, err := in.store.Inbox().Load(ctx)
			if err != nil || !edit(&doc) {
				return err
			}
			if stamp == (model.Stamp{}) {
				if err := in.store.Prepare(ctx); err != nil {
					return err
				}
			}
			if err := in.store.Inbox().Save(ctx, doc, stamp); !errors.Is(err, model.ErrConflict) {
				return err
			}
		}
	})
}
