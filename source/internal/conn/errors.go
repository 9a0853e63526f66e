package conn

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/internal/model"
)

// Error numbers that go-mysql has no name for.
const (
	errWrongValue      = 1525
	errPasswordExpired = 1862
	errAccountLocked   = 3118
	errRecursionLimit  = 1931 // MariaDB
	errStatementTime   = 1969 // MariaDB
	errExecutionTime   = 3024
	errGTIDModeOff     = 3062
	errLockNoWait      = 3572
	errFirstRegexp     = 3684
	errLastRegexp      = 3700
	errTooDeep         = 3636
	errCannotConvert   = 3854
	errFirstJSONFormat = 3140
	errLastJSONFormat  = 3158
)

// The limits that a server's administrator can set on a statement.
var (
	// ErrTooSlow may be due to the statement, a lock or the server's load.
	ErrTooSlow = errors.New("a query took longer than mysql.max_query_time, or MySQL's max_execution_time (MariaDB's max_statement_time), allows")
	// ErrTooLong means that the statement was not run.
	ErrTooLong = errors.New("a query is longer than MySQL's max_allowed_packet allows")
	// ErrValueLost comes after every row was visited, some with NULL in place of a value.
	ErrValueLost = errors.New("a computed value is larger than MySQL's max_allowed_packet allows; raise that, or shorten the value")
	// ErrTooManyWarnings comes after every row was visited. A warning that was not listed may be of a lost value.
	ErrTooManyWarnings = errors.New("the SQL gives more warnings than MySQL's max_error_count lets it list, so a value may have been lost unseen")

	errAggregateCut = errors.New("an aggregate's result is larger than limits.max_document_bytes; raise that, or aggregate fewer rows")
	errRecursionCut = errors.New("a recursive query has more steps than MariaDB's max_recursive_iterations allows; raise that, or end it sooner")
)

// OverLimit reports whether a smaller query might succeed.
func OverLimit(err error) bool { return errors.Is(err, ErrTooSlow) || errors.Is(err, ErrTooLong) }

// Is reports whether MySQL answered with one of the error numbers.
func Is(err error, numbers ...uint16) bool {
	if ofStream, ok := errors.AsType[*gomysql.MyError](err); ok {
		return slices.Contains(numbers, ofStream.Code)
	}
	answer, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, answer.Number)
}

// Denied reports whether the account was refused, or lacks a privilege.
func Denied(err error) bool {
	return Is(err, gomysql.ER_ACCESS_DENIED_ERROR, gomysql.ER_DBACCESS_DENIED_ERROR, gomysql.ER_TABLEACCESS_DENIED_ERROR,
		gomysql.ER_COLUMNACCESS_DENIED_ERROR, gomysql.ER_SPECIFIC_ACCESS_DENIED_ERROR, gomysql.ER_PROCACCESS_DENIED_ERROR)
}

// AsRefusal marks an error that is MySQL's own answer, and returns any other as it is.
func AsRefusal(err error) error {
	if !model.IsError[*mysql.MySQLError](err) {
		return err
	}
	return &model.RefusalError{Err: err, Login: Denied(err) || Is(err, errPasswordExpired, errAccountLocked)}
}

// Locked reports whether a read gave way to someone's lock on a row or a table.
func Locked(err error) bool {
	return Is(err, gomysql.ER_LOCK_WAIT_TIMEOUT, gomysql.ER_LOCK_DEADLOCK, errLockNoWait)
}

// Rejected returns MySQL's words if it found fault with a statement's text,
// which trying again cannot cure.
func Rejected(err error) (string, bool) {
	answer, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return "", false
	}
	class := string(answer.SQLState[:2])
	return answer.Message, class == "42" || class == "21" || class == "23" || aboutData(answer) || lacksPartition(err) ||
		Is(err, gomysql.ER_CANT_AGGREGATE_2COLLATIONS, gomysql.ER_CANT_AGGREGATE_3COLLATIONS,
			gomysql.ER_CANT_AGGREGATE_NCOLLATIONS, gomysql.ER_UNKNOWN_COLLATION, gomysql.ER_INVALID_GROUP_FUNC_USE)
}

func lacksPartition(err error) bool {
	return Is(err, gomysql.ER_UNKNOWN_PARTITION, gomysql.ER_PARTITION_CLAUSE_ON_NONPARTITIONED)
}

func aboutData(answer *mysql.MySQLError) bool {
	number := answer.Number
	return string(answer.SQLState[:2]) == "22" ||
		number >= errFirstRegexp && number <= errLastRegexp || number >= errFirstJSONFormat && number <= errLastJSONFormat ||
		Is(answer, errWrongValue, errCannotConvert, errTooDeep, gomysql.ER_SUBQUERY_NO_1_ROW, gomysql.ER_OUT_OF_SORTMEMORY, gomysql.ER_INVALID_CHARACTER_STRING,
			gomysql.ER_TRUNCATED_WRONG_VALUE_FOR_FIELD, gomysql.ER_WRONG_VALUE_FOR_TYPE, gomysql.ER_WRONG_ARGUMENTS, gomysql.ER_REGEXP_ERROR) ||
		// A stored function has failed on its arguments.
		Is(answer, gomysql.ER_SIGNAL_EXCEPTION, gomysql.ER_SP_NORETURNEND, gomysql.ER_SP_CASE_NOT_FOUND, gomysql.WARN_DATA_TRUNCATED)
}

// classify says what the pipeline should do about err. Whatever it does not
// know is tried again.
func classify(err error) error {
	if errors.Is(err, mysql.ErrPktTooLarge) || Is(err, gomysql.ER_NET_PACKET_TOO_LARGE) {
		return fmt.Errorf("%w: %w", ErrTooLong, err)
	}
	if Locked(err) {
		return fmt.Errorf("%w: %w", model.ErrLocked, err)
	}
	if Is(err, errExecutionTime, errStatementTime) {
		return fmt.Errorf("%w: %w", ErrTooSlow, err)
	}
	if Is(err, gomysql.ER_BAD_FIELD_ERROR, gomysql.ER_NO_SUCH_TABLE, gomysql.ER_BAD_DB_ERROR, gomysql.ER_KEY_DOES_NOT_EXITS, errGTIDModeOff,
		gomysql.ER_DUP_FIELDNAME, gomysql.ER_NON_UNIQ_ERROR, gomysql.ER_SP_DOES_NOT_EXIST) || lacksPartition(err) {
		return fmt.Errorf("%w: %w", model.ErrReplan, err)
	}
	if answer, ok := errors.AsType[*mysql.MySQLError](err); ok && aboutData(answer) {
		return &model.RowError{Err: err}
	}
	return err
}

// discard keeps a connection from going back to the pool.
func discard(c *sql.Conn) {
	_ = c.Raw(func(any) error { return driver.ErrBadConn }) // it returns that same error
}
