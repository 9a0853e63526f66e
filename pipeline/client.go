package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Ask hands a request to the leader, whoever that is or becomes, and returns
// the id of the job that it made, if any.
func (n *Node) Ask(ctx context.Context, request Request) (jobID string, err error) {
	request.ID = rand.Text()
	if request.Action == AskWait {
		request.Aliases = n.Aliases()
	}
	if request.Reconcile {
		state, err := n.state(ctx)
		if err != nil {
			return "", err
		}
		request.LastJob = state.LastJob
	}
	defer func() {
		tidy, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if err := changeInbox(tidy, n.options, func(inbox *Inbox) bool { return inbox.remove(request.ID) }); err != nil {
			n.options.Log.Warn("a request stays in the inbox, where the leader may yet act on it", "action", request.Action, "error", err)
		}
	}()
	for pause := 5 * time.Millisecond; ; pause = min(pause*5/4, 200*time.Millisecond) {
		var reply *Reply
		posting := false
		// Posting again covers an inbox that was deleted or restored meanwhile.
		err := changeInbox(ctx, n.options, func(inbox *Inbox) bool {
			if posted := inbox.find(request.ID); posted != nil {
				reply = posted.Reply
				return false
			}
			inbox.Requests, posting = append(inbox.Requests, request), true
			return true
		})
		if err != nil {
			return "", err
		}
		if reply != nil {
			return reply.JobID, reply.err()
		}
		if posting {
			nudge(n.asked)
		}
		n.posted.Do(func() { close(n.firstPost) })
		if err := sleep(ctx, pause); err != nil {
			return "", err
		}
	}
}

// Watch reports a job's progress until it ends.
func (n *Node) Watch(ctx context.Context, id string, progress func(Job)) (Job, error) {
	for {
		state, err := n.state(ctx)
		if err != nil {
			return Job{}, err
		}
		job := state.job(id)
		if job == nil {
			return Job{}, fmt.Errorf("job %s is no longer in the stored state; see `tidemark jobs list`", id)
		}
		if progress(*job); job.ended() {
			return *job, nil
		}
		if err := sleep(ctx, 100*time.Millisecond); err != nil {
			return *job, err
		}
	}
}

// Control pauses, resumes or cancels a job. With no leader it edits the state.
func (n *Node) Control(ctx context.Context, action Action, jobID string) error {
	for {
		state, stamp, err := n.options.Store.LoadState(ctx)
		if err != nil {
			return err
		}
		if state.Lease.alive() {
			attempt, cancel := context.WithTimeout(ctx, state.Lease.Duration)
			_, err = n.Ask(attempt, Request{Action: action, JobID: jobID})
			cancel()
			if ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
				continue
			}
			return err
		}
		if err := state.control(action, jobID); err != nil {
			return err
		}
		state.Lease.Owner = "" // a leader that was only slow must not save over this
		state.Revision++
		if err := n.options.Store.SaveState(ctx, state, stamp); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// Failures visits the failed documents of every generation.
func (n *Node) Failures(ctx context.Context, visit func(alias string, failure Failure) error) error {
	state, _, err := n.options.Store.LoadState(ctx)
	if err != nil {
		return err
	}
	for _, g := range state.Generations {
		err := n.options.Store.Failures(ctx, g.Index(), func(page []Failure) error {
			for _, failure := range page {
				if err := visit(g.Alias, failure); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Definition returns the configured definition of alias, or a ConfigError.
func (n *Node) Definition(alias string) (Definition, error) {
	definition, ok := n.options.Indexes[alias]
	if !ok {
		return definition, Misconfigured("", "there is no index %q in the configuration; it has: %s", alias, strings.Join(n.Aliases(), ", "))
	}
	return definition, nil
}

// Aliases returns the configured indexes in order.
func (n *Node) Aliases() []string { return slices.Sorted(maps.Keys(n.options.Indexes)) }

func (n *Node) state(ctx context.Context) (State, error) {
	return retryValue(ctx, n.options.Log, "read the pipeline's state", func() (State, error) {
		state, _, err := n.options.Store.LoadState(ctx)
		return state, err
	})
}
