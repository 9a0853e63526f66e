package replica

import (
	"context"
	"errors"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tidemark/tidemark/internal/replication"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// A member of a group or a cluster gets the others' changes through no channel that
// SHOW REPLICA STATUS lists. It is reported as one more channel.

const (
	errNoSuchChannel   = 3074
	errChannelIsHidden = 3139
)

const (
	groupMember = "the Group Replication member "
	outOfGroup  = "is not ONLINE in a majority of its group; see its error log and run START GROUP_REPLICATION there, or if it has left for good, run "
)

// Membership returns the server's link to its Group Replication group or Galera cluster, if it has one.
func (m *Monitor) Membership(ctx context.Context) (replication.Channels, error) {
	if m.server.Galera {
		return m.measure(ctx, m.server.AwaitGalera, "the Galera node ",
			"is not in its cluster's primary component; see its error log, and join it to the cluster again")
	}
	if m.server.MariaDB {
		return nil, nil
	}
	variables, err := m.server.Variables(ctx, "group_replication_group_name", "group_replication_consistency", "super_read_only")
	if err != nil || variables["group_replication_group_name"] == "" {
		return nil, err
	}
	if variables["group_replication_consistency"] == "" {
		return m.listedMembership(ctx)
	}
	link, err := m.measure(ctx, m.server.AwaitGroup, groupMember, outOfGroup+"RESET REPLICA ALL and turn super_read_only off")
	if link.Stopped() == "" {
		return link, err
	}
	joined, err := m.hasJoined(ctx, variables["super_read_only"] == "ON")
	if !joined {
		return nil, err
	}
	return link, err
}

// measure gives the member time to apply its queue. That time grows with the lag, so
// a member that keeps a steady distance is still seen to get there.
func (m *Monitor) measure(ctx context.Context, await func(context.Context, time.Duration) error, kind, ifOut string) (replication.Channels, error) {
	c, asked := replication.Channel{Name: kind + m.server.Address}, time.Now()
	switch err := await(ctx, min(m.behind()+time.Second, conn.LongestGroupWait)); {
	case errors.Is(err, conn.ErrBehindGroup):
		c.Behind, c.Queued = m.behind(), true
	case errors.Is(err, conn.ErrOutOfGroup):
		c.Stopped = ifOut
	case err != nil:
		return nil, err
	default:
		m.mu.Lock()
		defer m.mu.Unlock()
		m.complete = asked
	}
	return replication.Channels{c}, nil
}

func (m *Monitor) behind() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Since(m.complete).Truncate(time.Second)
}

// hasJoined tells a member that is out of its group from a server that was only set up
// for one. The first has an applier channel, and was made read-only when it left.
func (m *Monitor) hasJoined(ctx context.Context, readOnly bool) (bool, error) {
	_, err := m.server.Records(ctx, "SHOW REPLICA STATUS FOR CHANNEL 'group_replication_applier'")
	switch {
	case conn.Is(err, errNoSuchChannel):
		return false, nil
	case conn.Denied(err), conn.Is(err, mysql.ER_PARSE_ERROR):
		return readOnly, nil
	case conn.Is(err, errChannelIsHidden):
		return true, nil
	}
	return true, err
}
