package conn

import (
	"bytes"
	"context"
)

// QueryShared is Query for a small result that several indexes may want at once. Callers with the same SQL
// share a run that begins after their calls, so each sees all that was visible when it asked.
func (s *Server) QueryShared(ctx context.Context, query string, visit func(Row) error) error {
	rows, err := s.shared.Do(ctx, query, func(ctx context.Context) (rows []Row, err error) {
		err = s.Query(ctx, query, func(row Row) error {
			kept := make(Row, len(row))
			for i, cell := range row {
				kept[i] = bytes.Clone(cell)
			}
			rows = append(rows, kept)
			return nil
		})
		return rows, err
	})
	for i := 0; err == nil && i < len(rows); i++ {
		err = visit(rows[i])
	}
	return err
}
