package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

// Inbox is how any process on any host reaches the leader.
type Inbox struct {
	Requests []Request `json:"requests"`
}

// Action is what a request asks for.
type Action string

// The actions.
const (
	AskWait   Action = "wait"
	AskJob    Action = "job"
	AskPause  Action = "pause"
	AskResume Action = "resume"
	AskCancel Action = "cancel"
	// askReconcile is a sink's report that changes were lost. Nobody awaits it.
	askReconcile Action = "reconcile"
	// askWatch is a sink's report that writes may land late. Nobody awaits it.
	askWatch Action = "watch"
)

// Request is one message to the leader. It stays in the inbox until it is
// answered, so a new leader takes over what the last one left.
type Request struct {
	ID     string `json:"id"`
	Action Action `json:"action"`
	// Alias narrows a wait, and names a job's index.
	Alias string `json:"alias,omitempty"`
	// Aliases are the asker's indexes, which a leader with an older
	// configuration may lack. Ask fills them in for a wait.
	Aliases []string `json:"aliases,omitempty"`
	// PublishedOnly ends a wait when Kafka, not the index, has the changes.
	PublishedOnly bool `json:"published_only,omitempty"`
	// IgnoreReplication makes a wait cover only what a replica has applied.
	IgnoreReplication bool `json:"ignore_replication,omitempty"`
	// Reconcile makes a wait compare everything. A full pass with a number above
	// LastJob, which Ask fills in, began after the request and will do.
	Reconcile bool `json:"reconcile,omitempty"`
	LastJob   int  `json:"last_job,omitempty"`
	// JobID names the job to pause, resume or cancel.
	JobID string `json:"job_id,omitempty"`

	Kind       JobKind     `json:"kind,omitempty"`
	Definition *Definition `json:"definition,omitempty"`
	Span       *Span       `json:"span,omitempty"`
	Force      bool        `json:"force,omitempty"`
	Adopt      bool        `json:"adopt,omitempty"`

	Cause   string          `json:"cause,omitempty"`
	Above   watermark.Epoch `json:"above,omitempty"`
	Watches []watch         `json:"watches,omitempty"`

	Reply *Reply `json:"reply,omitempty"`
}

// Reply is the leader's answer.
type Reply struct {
	Time    time.Time `json:"time"`
	JobID   string    `json:"job_id,omitempty"`
	Problem string    `json:"problem,omitempty"`
	// Misuse marks a Problem as the asker's mistake.
	Misuse bool `json:"misuse,omitempty"`
	// Paused marks a Problem that failed documents caused.
	Paused bool `json:"paused,omitempty"`
}

// ErrPaused means that an index takes no writes because too many have failed.
var ErrPaused = errors.New("paused after too many failures")

type pausedError string

func (e pausedError) Error() string { return string(e) }
func (pausedError) Unwrap() error   { return ErrPaused }

func replyOf(jobID string, err error) *Reply {
	reply := &Reply{Time: time.Now(), JobID: jobID}
	if err != nil {
		reply.Problem, reply.Misuse, reply.Paused = err.Error(), is[*ConfigError](err), errors.Is(err, ErrPaused)
	}
	return reply
}

func (r *Reply) err() error {
	switch {
	case r.Problem == "":
		return nil
	case r.Misuse:
		return &ConfigError{Problem: r.Problem}
	case r.Paused:
		return pausedError(r.Problem)
	default:
		return errors.New(r.Problem)
	}
}

func (in *Inbox) find(id string) *Request {
	if i := slices.IndexFunc(in.Requests, func(r Request) bool { return r.ID == id }); i >= 0 {
		return &in.Requests[i]
	}
	return nil
}

func (in *Inbox) remove(id string) bool {
	before := len(in.Requests)
	in.Requests = slices.DeleteFunc(in.Requests, func(r Request) bool { return r.ID == id })
	return len(in.Requests) < before
}

// changeInbox saves what change does, unless it returns false.
func changeInbox(ctx context.Context, o *Options, change func(*Inbox) bool) error {
	return Retry(ctx, o.Log, "reach the state index", func() error {
		for {
			inbox, stamp, err := o.Store.LoadInbox(ctx)
			if err != nil || !change(&inbox) {
				return err
			}
			if stamp == (Stamp{}) {
				if err := o.Store.Prepare(ctx); err != nil {
					return err
				}
			}
			if err := o.Store.SaveInbox(ctx, inbox, stamp); !errors.Is(err, ErrConflict) {
				return err
			}
		}
	})
}

// report stores a request for a reconcile. It replaces earlier ones under a new
// id, so that a leader who has already read those does not remove it.
func report(ctx context.Context, o *Options, request Request) error {
	o.Log.Warn("changes may be missing; asking the leader to reconcile", "cause", request.Cause)
	request.ID, request.Action = rand.Text(), askReconcile
	return changeInbox(ctx, o, func(inbox *Inbox) bool {
		inbox.Requests = slices.DeleteFunc(inbox.Requests, func(r Request) bool {
			request.Above = max(request.Above, r.Above)
			return r.Action == askReconcile
		})
		inbox.Requests = append(inbox.Requests, request)
		return true
	})
}
