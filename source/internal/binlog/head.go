package binlog

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/watermark"
)

// Log asks a server about its binlog.
type Log struct {
	server *conn.Server
	status string
}

// ErrNoLog means that the server writes no binlog.
var ErrNoLog = errors.New("the binary log is off")

// OpenLog finds out how the server likes to be asked.
func OpenLog(ctx context.Context, server *conn.Server) (*Log, error) {
	log := &Log{server: server, status: "SHOW BINARY LOG STATUS"}
	_, _, err := log.Head(ctx)
	if conn.Is(err, mysql.ER_PARSE_ERROR) {
		log.status = "SHOW MASTER STATUS"
		_, _, err = log.Head(ctx)
	}
	return log, err
}

// Head returns the end of the log, which is after every commit that has been
// acknowledged. The GTIDs are those that are visible, and MySQL's only.
func (l *Log) Head(ctx context.Context) (at watermark.Coordinates, gtids string, err error) {
	const gtidColumn = 4
	row, err := l.server.Row(ctx, l.status)
	if errors.Is(err, conn.ErrNoRow) {
		return at, "", ErrNoLog
	} else if err != nil {
		return at, "", err
	}
	if len(row) > gtidColumn && !l.server.MariaDB {
		gtids = row[gtidColumn]
	}
	at.File = row[0]
	at.Offset, err = strconv.ParseUint(row[1], 10, 64)
	return at, gtids, err
}

// Executed returns the transactions that the server has, or nil if it does not use GTIDs.
func Executed(ctx context.Context, server *conn.Server) (*GTIDSet, error) {
	query := "SELECT @@global.gtid_mode, @@global.gtid_executed"
	if server.MariaDB {
		query = "SELECT 'ON', @@global.gtid_current_pos"
	}
	row, err := server.Row(ctx, query+" FROM DUAL WHERE "+server.Guard())
	if err != nil || row[0] != "ON" || server.Galera {
		return nil, err
	}
	return ParseGTIDs(server, row[1])
}

// Files returns the names of the log's files, oldest first.
func (l *Log) Files(ctx context.Context) ([]string, error) {
	rows, err := conn.Rows(ctx, l.server, "SHOW BINARY LOGS")
	return lists.Map(rows, func(row []string) string { return row[0] }), err
}

// FirstOffset is where a file's first event starts.
const FirstOffset = 4

// Created returns when a file was begun.
func (l *Log) Created(ctx context.Context, file string) (created time.Time, err error) {
	found := errors.New("found")
	err = Stream(ctx, l.server, Start{Coordinates: watermark.Coordinates{File: file, Offset: FirstOffset}}, func(e *Event) error {
		if e.Kind != FileStart {
			return nil
		}
		created = e.Time
		return found
	})
	if errors.Is(err, found) {
		err = nil
	}
	return created, err
}

// TryReading opens the newest file, which takes a privilege of its own.
func (l *Log) TryReading(ctx context.Context) error {
	head, _, err := l.Head(ctx)
	if err == nil {
		_, err = l.Created(ctx, head.File)
	}
	return err
}
