package conn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tidemark/tidemark/internal/model"
)

// losses are the warnings by which the server says that it lost a value or cut one short. It raises no error.
var losses = map[string]error{
	strconv.Itoa(gomysql.ER_WARN_ALLOWED_PACKET_OVERFLOWED): ErrValueLost,
	strconv.Itoa(gomysql.ER_CUT_VALUE_GROUP_CONCAT):         errAggregateCut,
	strconv.Itoa(errRecursionLimit):                         errRecursionCut,
}

func (v view) Query(ctx context.Context, query string, visit func(Row) error) error {
	_, _, err := v.runAndListWarnings(ctx, query, visit)
	return err
}

func (v view) Evaluate(ctx context.Context, query string, visit func(Row) error) error {
	listed, code, err := v.runAndListWarnings(ctx, query, visit)
	if err != nil || listed < v.session.maxWarnings {
		return err
	}
	// MySQL lets only an administrator make the list longer.
	count, err := Rows(ctx, v, "SHOW COUNT(*) WARNINGS")
	if err != nil || count[0][0] == strconv.Itoa(listed) {
		return err
	}
	// A warning's text may quote a value, which logs must not show.
	if code != "" {
		code = " (such as number " + code + ")"
	}
	return &model.RowError{Err: fmt.Errorf("%w; remove their cause%s, or raise that", ErrTooManyWarnings, code)}
}

// runAndListWarnings fails if a warning is of a loss. It returns how many are listed, and the code of the last.
func (v view) runAndListWarnings(ctx context.Context, query string, visit func(Row) error) (listed int, code string, _ error) {
	failure := v.run(ctx, v.session.server.MaxQueryTime+answerTimeout, query, eachRow(visit))
	// A value that was cut short can break the function that takes it, and that error names no limit.
	if answered := v.session.running.Load() == nil; failure != nil && (!answered || !model.IsError[*model.RowError](failure)) {
		return 0, "", failure
	}
	const codeColumn = 1
	var lost error
	err := v.queryShort(ctx, "SHOW WARNINGS", func(warning Row) error {
		listed, code = listed+1, string(warning[codeColumn])
		if loss := losses[code]; loss != nil {
			lost = loss
		}
		return nil
	})
	if lost != nil {
		return listed, code, &model.RowError{Err: v.session.narrowestLimit(lost)}
	}
	return listed, code, cmp.Or(failure, err)
}

// narrowestLimit blames max_allowed_packet where MariaDB has cut an aggregate to that.
func (s *session) narrowestLimit(loss error) error {
	if errors.Is(loss, errAggregateCut) && s.server.MariaDB && s.maxPacket < s.server.LongestAggregate {
		return ErrValueLost
	}
	return loss
}
