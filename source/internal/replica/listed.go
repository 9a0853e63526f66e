package replica

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/replication"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// Before MySQL 8.0.14 a session cannot wait for its group, so only performance_schema tells how a member stands.
// MySQL 5.7 makes the channel when it loads the plugin, so a server has joined only if it also has the group's GTIDs, or is getting them.
const listedMemberQuery = `SELECT @@performance_schema,
	(SELECT COUNT(*) FROM performance_schema.replication_group_members WHERE MEMBER_ID = @@server_uuid AND MEMBER_STATE = 'ONLINE') > 0
	AND (SELECT 2 * SUM(MEMBER_STATE <> 'UNREACHABLE') > COUNT(*) FROM performance_schema.replication_group_members),
	COUNT(*) > 0 AND (LOCATE(LOWER(@@group_replication_group_name), @@GLOBAL.gtid_executed) > 0
		OR EXISTS (SELECT 1 FROM performance_schema.replication_group_members WHERE MEMBER_STATE <> 'OFFLINE')),
	MAX(RECEIVED_TRANSACTION_SET)
	FROM performance_schema.replication_connection_status WHERE CHANNEL_NAME = 'group_replication_applier'`

// listedMembership is Membership for such a server. It returns a ConfigError if the tables cannot be read.
func (m *Monitor) listedMembership(ctx context.Context) (replication.Channels, error) {
	const subject, unknown = "mysql replica", "the server is set up for Group Replication, and whether it is in its group cannot be seen"
	row, err := m.server.Row(ctx, listedMemberQuery)
	if conn.Denied(err) {
		return nil, model.Mistake(subject, unknown).
			Fix("GRANT SELECT on performance_schema.replication_group_members and performance_schema.replication_connection_status to Tidemark's user")
	} else if err != nil {
		return nil, err
	}
	enabled, inMajority, joined, received := row[0] == "1", row[1] == "1", row[2] == "1", row[3]
	switch {
	case !enabled && !joined:
		return nil, model.Mistake(subject, unknown).Fix("start it with performance_schema=ON")
	case !joined:
		return nil, nil
	}
	return m.measure(ctx, func(ctx context.Context, within time.Duration) error {
		if !inMajority {
			return conn.ErrOutOfGroup
		}
		return m.awaitApplied(ctx, received, within)
	}, groupMember, outOfGroup+"UNINSTALL PLUGIN group_replication")
}

func (m *Monitor) awaitApplied(ctx context.Context, gtids string, within time.Duration) error {
	for end := time.Now().Add(within); time.Now().Before(end); {
		row, err := m.server.Row(ctx, "SELECT GTID_SUBSET("+conn.Text(gtids)+", @@GLOBAL.gtid_executed)")
		if err != nil || row[0] == "1" {
			return err
		}
		if err := async.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return conn.ErrBehindGroup
}
