package binlog

import (
	"context"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// Omission returns a ConfigError if the server keeps changes to the databases out
// of its log. Any other error means that the server could not be asked.
func (l *Log) Omission(ctx context.Context, databases []string) error {
	const onlyColumn, ignoredColumn = 2, 3
	status, err := l.server.Row(ctx, l.status)
	if err != nil {
		return err
	}
	for _, database := range databases {
		lists := func(column int) bool {
			return slices.ContainsFunc(strings.Split(status[column], ","), func(name string) bool {
				return name == database || l.server.FoldsNames && strings.EqualFold(name, database)
			})
		}
		// The server disregards the second list if it has the first.
		if only := status[onlyColumn] != ""; only && !lists(onlyColumn) || !only && lists(ignoredColumn) {
			return model.Mistake("mysql.url", "the server does not log changes to database %s", database).
				Fix("start it without --binlog-do-db and --binlog-ignore-db")
		}
	}
	variables, err := l.server.Variables(ctx, "log_replica_updates", "log_slave_updates")
	if err != nil || variables["log_replica_updates"] == "ON" || variables["log_slave_updates"] == "ON" {
		return err
	}
	if replica, err := l.isReplica(ctx); err != nil || !replica {
		return err
	}
	return model.Mistake("mysql.url", "the server is a replica that does not log what it replicates").
		Fix("start it with --log-replica-updates " +
			"(--log-slave-updates on MariaDB), or if it has been promoted, run RESET REPLICA ALL")
}

func (l *Log) isReplica(ctx context.Context) (bool, error) {
	if l.server.MariaDB { // its SHOW REPLICA STATUS needs a further privilege
		row, err := l.server.Row(ctx, "SHOW GLOBAL STATUS LIKE 'Slaves_running'")
		return err == nil && row[1] != "0", err
	}
	channels, err := conn.Rows(ctx, l.server, "SHOW REPLICA STATUS")
	if conn.Is(err, mysql.ER_PARSE_ERROR) {
		channels, err = conn.Rows(ctx, l.server, "SHOW SLAVE STATUS")
	}
	return len(channels) > 0, err
}
