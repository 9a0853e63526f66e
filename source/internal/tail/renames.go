package tail

import (
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/tablepattern"
	"github.com/tidemark/tidemark/source/internal/ddl"
)

// maxRenames bounds the checkpoint. Each term starts a new list.
const maxRenames = 256

// noteRenames adds a statement's renamed columns to the position. It does so for
// any table, because a generation that is not followed just now may have columns of it.
func (r *reader) noteRenames(statement *ddl.Statement) error {
	if r.span != nil {
		return nil
	}
	table, columns := statement.RenamedColumns()
	if len(columns) == 0 {
		return nil
	}
	if len(r.boundary.Renames) >= maxRenames {
		return model.Replan("many columns were renamed")
	}
	r.boundary.Renames = append(slices.Clip(r.boundary.Renames), model.Rename{
		At:       fmt.Sprintf("%s/%s:%d", r.server.Identity, r.at.File, r.at.Offset),
		Database: table.Database, Table: tablepattern.Original(table.Table), Columns: columns,
	})
	return nil
}
