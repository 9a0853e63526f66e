// Package replication describes how far a MySQL replica is behind its sources.
package replication

import (
	"cmp"
	"context"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

// Reporter tells whether a server is a replica.
type Reporter interface {
	// Replication returns no channels for a primary, or if the user may not ask.
	Replication(ctx context.Context) (Channels, error)
}

// Channel is a replica's link to one source, or a member's to its group.
type Channel struct {
	// Name says which replica, source and channel this is, for a person to read.
	Name string
	// Stopped is why no changes arrive and how to fix that, or "".
	Stopped string
	// Resuming is set just after a stop, while the backlog's size is not known.
	Resuming bool
	// Behind is the age of the change being applied.
	Behind time.Duration
	// Received and Applied are places in the source's binlog.
	Received, Applied watermark.Coordinates
	// Queued is set by a channel without such places, while it has not applied all that it had received.
	Queued bool
}

// Measurable is whether Behind and Received say what the replica lacks.
func (c Channel) Measurable() bool { return c.Stopped == "" && !c.Resuming }

// Channels are all of a replica's links.
type Channels []Channel

// CompleteTo returns a time before which the replica has its sources' every
// commit. Where that cannot be measured, it stays at last.
func (cs Channels) CompleteTo(now, last time.Time) time.Time {
	to := now
	for _, c := range cs {
		own := last
		if c.Measurable() {
			own = now.Add(-c.Behind)
		}
		if own.Before(to) {
			to = own
		}
	}
	return to
}

// Stopped describes the first channel that has stopped, or returns "".
func (cs Channels) Stopped() string {
	for _, c := range cs {
		if c.Stopped != "" {
			return c.Name + " " + c.Stopped
		}
	}
	return ""
}

// Trouble describes the channel that is furthest behind, or returns "" if none is.
func (cs Channels) Trouble() string {
	trouble, worst := "", time.Duration(0)
	for _, c := range cs {
		if c.Behind > worst {
			trouble, worst = c.Name+" is "+c.Behind.String()+" behind", c.Behind
		} else if c.Resuming && trouble == "" {
			trouble = c.Name + " has only just resumed"
		}
	}
	return cmp.Or(cs.Stopped(), trouble)
}
