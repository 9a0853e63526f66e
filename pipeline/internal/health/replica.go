package health

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/replication"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/watermark"
)

const replicaInterval = 100 * time.Millisecond

func (m *Monitor) channels(ctx context.Context) (replication.Channels, error) {
	return retry.Value(ctx, m.Log, "ask whether MySQL is a replica", func() (replication.Channels, error) { return m.Source.Replication(ctx) })
}

// checkReplica records what the server itself lacks, which no heartbeat can show.
func (m *Monitor) checkReplica(ctx context.Context) error {
	asked := time.Now()
	channels, err := m.channels(ctx)
	if err != nil {
		return err
	}
	m.Lease.With(func(s *state.State) {
		if stopped := channels.Stopped(); stopped != "" && stopped != s.Health().Replica {
			m.Log.Warn(stopped)
		}
		s.NoteReplica(channels, asked)
	})
	return nil
}

// AwaitReplica returns once a replica has applied all that it had received, and
// is receiving. It fails once replication has been stopped for StallAfter.
func (m *Monitor) AwaitReplica(ctx context.Context) error {
	goals := map[string]watermark.Coordinates{}
	for running := time.Now(); ; {
		channels, err := m.channels(ctx)
		if err != nil || reached(channels, goals) {
			return err
		}
		stopped := channels.Stopped()
		if stopped == "" {
			running = time.Now()
		} else if time.Since(running) > m.StallAfter {
			return fmt.Errorf("changes may be missing: %s", stopped)
		}
		if err := async.Sleep(ctx, replicaInterval); err != nil {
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
		all = all && !c.Queued && !c.Applied.Before(goal)
	}
	return all
}
