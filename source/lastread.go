package source

import (
	"context"
	"sync"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/binlog"
)

// lastRead follows a server's GTID set through one term, whichever process reads its rows.
type lastRead struct {
	mu   sync.Mutex
	seen model.LastRead
}

// begin is for a server that was found to have all that last asks of it.
func (r *lastRead) begin(server string, last model.Position) {
	r.seen = model.LastRead{Server: server}
	if last.Server != server && last.LastRead.Covers(last.Server, server) {
		r.seen.Includes = last.Server
	}
}

func (r *lastRead) note(gtids string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen.GTIDs = gtids
}

func (r *lastRead) get() model.LastRead {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seen
}

// readGTIDs is also the trivial query that shows whether the server answers.
func (s *server) readGTIDs(ctx context.Context) error {
	executed, err := binlog.Executed(ctx, s.Server)
	// MariaDB gives the end of its log without GTIDs, so the feed cannot keep its set up to date.
	if executed != nil && !s.Server.MariaDB && !s.Polled {
		s.lastRead.note(executed.String())
	}
	return err
}

// LastReads implements model.Source.
func (all *servers) LastReads() map[string]model.LastRead {
	reads := map[string]model.LastRead{}
	for _, s := range all.up {
		reads[s.endpoint.name] = s.lastRead.get()
	}
	return reads
}

// ReadGTIDs implements model.Source.
func (all *servers) ReadGTIDs(ctx context.Context) {
	async.Each(all.up, func(_ int, s *server) {
		if err := s.readGTIDs(ctx); err != nil {
			s.endpoint.options.Log.Debug("keeping the last GTID set that the server was seen to have", "error", err)
		}
	})
}
