package conn

import "context"

// FreshStatistics lends read a session in which information_schema gives the storage engines'
// present figures, for short queries. MySQL 8 otherwise answers from a copy that may be a day old.
func (s *Server) FreshStatistics(ctx context.Context, read func(Querier) error) error {
	if s.MariaDB || s.MySQL57 {
		return read(s)
	}
	const setExpiry = "SET SESSION information_schema_stats_expiry = "
	return s.between(ctx, []string{setExpiry + "0"}, []string{setExpiry + "DEFAULT"}, read, s.Limit.busy)
}
