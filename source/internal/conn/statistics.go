package conn

import "context"

// FreshStatistics lends read a session in which information_schema gives the storage engines'
// present figures, for short queries. MySQL 8 otherwise answers from a copy that may be a day old.
func (s *Server) FreshStatistics(ctx context.Context, read func(Querier) error) error {
	if s.MariaDB || s.MySQL57 {
		return read(s)
	}
	return s.borrow(ctx, func(v view) error {
		err := v.exec(ctx, "SET SESSION information_schema_stats_expiry = 0")
		if err == nil {
			err = read(v)
		}
		if err == nil {
			err = v.exec(ctx, "SET SESSION information_schema_stats_expiry = DEFAULT")
		}
		if err != nil {
			discard(v.conn) // its next user must not inherit the setting
		}
		return err
	}, s.Limit.busy)
}
