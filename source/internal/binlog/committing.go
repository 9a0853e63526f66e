package binlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/watermark"
)

// OngoingAnonymous returns how many transactions without a GTID are being
// committed or, on a replica, applied.
func (l *Log) OngoingAnonymous(ctx context.Context) (uint64, error) {
	// The value is global. Asking for the session's spares the server adding up all sessions.
	row, err := l.server.Row(ctx, "SHOW /* tidemark:fence */ SESSION STATUS WHERE Variable_name = 'Ongoing_anonymous_transaction_count' AND "+l.server.Guard())
	if errors.Is(err, conn.ErrNoRow) {
		return 0, model.Mistake("mysql.url", "the server does not report Ongoing_anonymous_transaction_count, "+
			"so without GTIDs there is no telling when a commit is visible").
			Fix("set gtid_mode to ON, or mysql.mode to poll")
	} else if err != nil {
		return 0, err
	}
	return strconv.ParseUint(row[1], 10, 64)
}

// OrdersCommits reports whether MySQL makes commits visible in the order of its log.
// The setting can change at any time.
func (l *Log) OrdersCommits(ctx context.Context) (bool, error) {
	row, err := l.server.Row(ctx, "SELECT /* tidemark:fence */ @@global.binlog_order_commits FROM DUAL WHERE "+l.server.Guard())
	return err == nil && row[0] == "1", err
}

// CommitState is what MariaDB tells of the commits that it has logged.
type CommitState struct {
	// Position is the binlog position that it gives to a new snapshot.
	Position watermark.Coordinates
	// Groups counts the groups of commits that have become visible.
	Groups uint64
	// AwaitsReplica is set while semi-sync holds a commit.
	AwaitsReplica bool
}

// CommitState asks MariaDB. The answer waits for a group that is becoming visible.
func (l *Log) CommitState(ctx context.Context) (CommitState, error) {
	rows, err := conn.Rows(ctx, l.server, "SHOW /* tidemark:fence */ SESSION STATUS WHERE Variable_name IN ('Binlog_snapshot_file', "+
		"'Binlog_snapshot_position', 'Binlog_group_commits', 'Rpl_semi_sync_master_wait_sessions') AND "+l.server.Guard())
	if err != nil {
		return CommitState{}, err
	}
	status := map[string]string{}
	for _, row := range rows {
		status[row[0]] = row[1]
	}
	offset, offsetErr := strconv.ParseUint(status["Binlog_snapshot_position"], 10, 64)
	groups, groupsErr := strconv.ParseUint(status["Binlog_group_commits"], 10, 64)
	return CommitState{
		Position:      watermark.Coordinates{File: status["Binlog_snapshot_file"], Offset: offset},
		Groups:        groups,
		AwaitsReplica: cmp.Or(status["Rpl_semi_sync_master_wait_sessions"], "0") != "0",
	}, errors.Join(offsetErr, groupsErr)
}

// OwnedGTIDs returns the transactions with a GTID that are being committed or
// applied, each with the thread that owns it. They serve only to be compared.
func (l *Log) OwnedGTIDs(ctx context.Context) ([]string, error) {
	row, err := l.server.Row(ctx, "SELECT /* tidemark:fence */ @@global.gtid_owned FROM DUAL WHERE "+l.server.Guard())
	if err != nil {
		return nil, err
	}
	// The form is UUID:NUMBER#THREAD:NUMBER#THREAD,UUID:…
	parts := strings.FieldsFunc(row[0], func(r rune) bool { return r == ':' || r == ',' })
	return slices.DeleteFunc(parts, func(part string) bool { return !strings.Contains(part, "#") }), nil
}

// ErrXANeedless means that the account lacks XA_RECOVER_ADMIN, on a server that
// makes an XA commit visible as it does any other.
var ErrXANeedless = errors.New("prepared XA transactions cannot be listed, and need not be")

// xaHidden is the error for an account that may not list the prepared transactions.
func (l *Log) xaHidden() error {
	const orderedFrom = 30
	var patch int
	if _, err := fmt.Sscanf(l.server.Version, "8.0.%d", &patch); err != nil || patch >= orderedFrom {
		return ErrXANeedless
	}
	return model.Mistake("mysql.url", "an XA transaction has committed, and on MySQL before 8.0.30 only XA RECOVER tells when its rows are visible").
		Fix("GRANT XA_RECOVER_ADMIN ON *.* to user %q", l.server.User)
}

// PreparedXA returns the ids of the prepared XA transactions, written as in the log.
func (l *Log) PreparedXA(ctx context.Context) (map[string]bool, error) {
	const formatID, globalLength, data = 0, 1, 3
	rows, err := conn.Rows(ctx, l.server, "XA /* tidemark:fence */ RECOVER")
	if conn.Denied(err) || conn.Is(err, mysql.ER_XAER_RMERR) {
		return nil, l.xaHidden()
	} else if err != nil {
		return nil, err
	}
	prepared := make(map[string]bool, len(rows))
	for _, row := range rows {
		length, err := strconv.Atoi(row[globalLength])
		if err != nil || length > len(row[data]) {
			return nil, fmt.Errorf("XA RECOVER gave the length %q for an id of %d bytes", row[globalLength], len(row[data]))
		}
		prepared[fmt.Sprintf("X'%x',X'%x',%s", row[data][:length], row[data][length:], row[formatID])] = true
	}
	return prepared, nil
}
