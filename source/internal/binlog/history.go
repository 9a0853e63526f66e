package binlog

import (
	"context"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// History is the transactions that a server has, and the servers that they came from.
type History struct {
	server   *conn.Server
	executed *GTIDSet
	origins  []string
}

// ReadHistory returns nil if the server does not use GTIDs.
func ReadHistory(ctx context.Context, server *conn.Server) (*History, error) {
	executed, err := Executed(ctx, server)
	if err != nil || executed == nil {
		return nil, err
	}
	gtids := executed.String()
	if server.MariaDB { // its position names only the last server of each domain
		row, err := server.Row(ctx, "SELECT @@global.gtid_binlog_state FROM DUAL WHERE "+server.Guard())
		if err != nil {
			return nil, err
		}
		gtids += "," + row[0]
	}
	return &History{server: server, executed: executed, origins: origins(server, gtids)}, nil
}

// Holds says how much of a set the server has. MariaDB compares sets by sequence numbers
// alone, so an unrelated server could seem to hold one if its origins were not compared too.
func (h *History) Holds(gtids string) model.Overlap {
	needed, err := ParseGTIDs(h.server, gtids)
	related := slices.ContainsFunc(origins(h.server, gtids), func(origin string) bool { return slices.Contains(h.origins, origin) })
	switch {
	case err != nil || !related: // a set in the other dialect cannot be parsed
		return model.NoOverlap
	case h.executed.Contains(needed):
		return model.FullOverlap
	}
	return model.PartialOverlap
}

// origins returns the UUIDs in a set, or on MariaDB each domain with its server_id.
func origins(server *conn.Server, gtids string) (found []string) {
	for entry := range strings.SplitSeq(strings.Join(strings.Fields(gtids), ""), ",") {
		end := strings.Index(entry, ":")
		if server.MariaDB {
			end = strings.LastIndex(entry, "-")
		}
		if end > 0 {
			found = append(found, entry[:end])
		}
	}
	return found
}
