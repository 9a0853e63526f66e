package binlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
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

// ErrXAHidden means that the account lacks XA_RECOVER_ADMIN, which MySQL 8 asks for.
var ErrXAHidden = errors.New("prepared XA transactions cannot be listed")

// PreparedXA returns the ids of the prepared XA transactions, spelled as in the log.
func (l *Log) PreparedXA(ctx context.Context) (map[string]bool, error) {
	const formatID, globalLength, data = 0, 1, 3
	rows, err := conn.Rows(ctx, l.server, "XA /* tidemark:fence */ RECOVER")
	if conn.Denied(err) || conn.Is(err, mysql.ER_XAER_RMERR) {
		return nil, ErrXAHidden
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
