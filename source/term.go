package source

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/replica"
)

// beginTerm takes over the last term's tables and plans, unless the server, its settings or the user's grants have changed.
func (s *server) beginTerm(ctx context.Context, last model.Position) error {
	if err := s.noteLogEnd(ctx, last); err != nil {
		return err
	}
	s.lastRead.begin(s.Server.Identity, last)
	if err := s.readGTIDs(ctx); err != nil {
		return err
	}
	grants, err := conn.Rows(ctx, s.Server, "SHOW GRANTS")
	if err != nil { // as with --skip-grant-tables
		s.endpoint.options.Log.Debug("planning every table again, since the user's grants cannot be compared", "error", err)
		return ctx.Err()
	}
	s.basis = fmt.Sprintln(s.Server.Traits(), s.Zone.Name, s.Zone.Location == nil, grants)
	earlier := s.endpoint.closed.Swap(nil)
	if earlier == nil || earlier.basis != s.basis {
		return nil
	}
	// The plans send their queries through the earlier conn.Server.
	opened := s.Server
	s.Setting, s.plans, s.replica = earlier.Setting, earlier.plans, replica.NewMonitor(earlier.Server)
	s.Server.Reopen()
	s.Catalog.Renew()
	s.plans.Renew()
	return opened.Close()
}

func (s *server) noteLogEnd(ctx context.Context, last model.Position) error {
	if s.Polled || last.Server == "" {
		return nil
	}
	log, err := binlog.OpenLog(ctx, s.Server)
	if err == nil {
		s.connectedAt, _, err = log.Head(ctx)
	}
	if errors.Is(err, binlog.ErrNoLog) || conn.Denied(err) { // Follow reports these with their fix, and nothing else needs the log
		return nil
	}
	return err
}

// Close ends the connections, and leaves the plans to the next term.
func (s *server) Close() error {
	err := s.Server.Close()
	if s.basis != "" {
		s.endpoint.closed.Store(s)
	}
	return err
}
