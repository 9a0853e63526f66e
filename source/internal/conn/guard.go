package conn

import (
	"context"
	"encoding/hex"
	"errors"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/internal/model"
)

// A proxy may choose a server for each statement, so checking a connection proves
// nothing about its next answer. A statement therefore carries its own check.

// guardMark tells the guard's error from one in the user's SQL. MySQL quotes the expression.
const guardMark = "tidemark_server"

// Guard returns a condition that is true on this server, and an error on any other.
// It is constant, so the server evaluates it once, and also if no row matches.
func (s *Server) Guard() string { return s.guard }

func (v view) Guard() string { return v.session.server.guard }

// newGuard overflows the largest integer, since SQL has no function that raises an error.
func (s *Server) newGuard() string {
	return "~0 + (CAST(CONCAT('" + guardMark + "', " + s.fingerprintParts() + ") AS BINARY) <> X'" +
		hex.EncodeToString([]byte(guardMark+s.fingerprint)) + "')"
}

func trippedGuard(err error) bool {
	answer, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && answer.Number == gomysql.ER_DATA_OUT_OF_RANGE && strings.Contains(answer.Message, guardMark)
}

// CheckDump returns an error unless a binlog dump comes from a server with this one's id.
func (s *Server) CheckDump(ctx context.Context, serverID uint32) error {
	if serverID == s.id {
		return nil
	}
	return s.explainStray(ctx, s)
}

// explainStray is for an answer that came from another server. After a failover all
// answers do, and a new term cures that. If this server still answers too, nothing will.
func (s *Server) explainStray(ctx context.Context, q Querier) error {
	rows, err := Rows(ctx, q, s.FingerprintQuery())
	if err != nil {
		return err
	}
	if err := s.CheckFingerprint(rows[0][0]); err != nil {
		return err
	}
	return model.Mistake("mysql.url", "%s leads to several servers, as a proxy that splits reads from writes does, so a read could miss a change", s.Address).
		Fix("give the address of one server, or have the proxy send all of user %q to one", s.User)
}
