package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/replication"
	"github.com/tidemark/tidemark/watermark"
)

const replicaInterval = 100 * time.Millisecond

func (t *term) replication(ctx context.Context) (replication.Channels, error) {
	reporter, ok := t.source.(replication.Reporter)
	if !ok {
		return nil, nil
	}
	return retryValue(ctx, t.Log, "ask whether MySQL is a replica", func() (replication.Channels, error) { return reporter.Replication(ctx) })
}

// noteReplica records what the server itself lacks, which no pulse can show.
func (t *term) noteReplica(ctx context.Context) error {
	now := time.Now()
	channels, err := t.replication(ctx)
	if err != nil {
		return err
	}
	t.keeper.with(func(s *State) {
		h := &s.Health
		if stopped := channels.Stopped(); stopped != "" && stopped != h.Replica {
			t.Log.Warn(stopped)
		}
		last := cmp.Or(h.ReplicatedTo, h.SyncedTo, now)
		h.Replica, h.ReplicatedTo = channels.Trouble(), time.Time{}
		if h.Replica != "" {
			h.ReplicatedTo = channels.CompleteTo(now, last)
		}
	})
	return nil
}

// replicaStall returns the stall that the replica causes, or "".
func (h Health) replicaStall(after time.Duration) string {
	if h.Replica == "" || time.Since(h.ReplicatedTo) <= after {
		return ""
	}
	return "replication: " + h.Replica
}

// awaitReplica returns once a replica has applied all that it had received, and
// is receiving. It fails once replication has been stopped for StallAfter.
func (t *term) awaitReplica(ctx context.Context) error {
	goals := map[string]watermark.Coordinates{}
	for running := time.Now(); ; {
		channels, err := t.replication(ctx)
		if err != nil || reached(channels, goals) {
			return err
		}
		stopped := channels.Stopped()
		if stopped == "" {
			running = time.Now()
		} else if time.Since(running) > t.StallAfter {
			return fmt.Errorf("changes may be missing: %s", stopped)
		}
		if err := sleep(ctx, replicaInterval); err != nil {
			return err
		}
	}
}

// reached sets each channel's goal when it is first seen running, and again after a stop.
func reached(channels replication.Channels, goals map[string]watermark.Coordinates) bool {
	all := true
	for _, c := range channels {
		if !c.Measurable() {
			delete(goals, c.Name)
			all = false
			continue
		}
		goal, set := goals[c.Name]
		if !set || c.Received.Before(goal) { // the source's binlog may be reset
			goal, goals[c.Name] = c.Received, c.Received
		}
		all = all && !c.Applied.Before(goal)
	}
	return all
}
