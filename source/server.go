package source

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/tail"
)

// server implements pipeline.Source.
type server struct {
	plan.Setting
	database *Database
}

func (s *server) Now(ctx context.Context) (time.Time, error) { return s.Server.Now(ctx) }
func (s *server) CheckSchema(ctx context.Context) error      { return s.Catalog.Check(ctx) }
func (s *server) Close() error                               { return s.Server.Close() }

func (s *server) Plan(ctx context.Context, alias string, definition pipeline.Definition) (pipeline.Plan, error) {
	p, err := plan.New(ctx, s.Setting, alias, definition)
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (s *server) openTail(ctx context.Context) (*tail.Tail, error) {
	return tail.Open(ctx, s.Server, s.Catalog, s.database.options.Log, s.database.sawGTIDs)
}

func (s *server) Follow(ctx context.Context, from pipeline.Position, plans []pipeline.Plan) (pipeline.Feed, error) {
	own := make([]*plan.Plan, len(plans))
	for i, p := range plans {
		own[i] = p.(*plan.Plan)
	}
	if s.Polled {
		return nil, pipeline.Misconfigured("mysql.mode", "this release has no poll mode; use binlog")
	}
	t, err := s.openTail(ctx)
	if err != nil {
		return nil, err
	}
	feed, err := t.Follow(ctx, from, own)
	if err != nil {
		return nil, err
	}
	return feed, nil
}

func (s *server) History(ctx context.Context, p pipeline.Plan, span pipeline.Span, from pipeline.Position, visit func(pipeline.Changes) error) error {
	t, err := s.openTail(ctx)
	if err != nil {
		return err
	}
	return t.History(ctx, p.(*plan.Plan), span, from, visit)
}

func (s *server) Busy(ctx context.Context) (string, error) {
	limit := s.database.options.MaxThreadsRunning
	if limit == 0 {
		return "", nil
	}
	row, err := s.Server.Row(ctx, "SHOW GLOBAL STATUS LIKE 'Threads_running'")
	if err != nil {
		return "", err
	}
	running, err := strconv.Atoi(row[1])
	if err != nil || running <= limit {
		return "", err
	}
	return fmt.Sprintf("MySQL is busy: %d threads are running, and scan.max_threads_running is %d", running, limit), nil
}
