package binlog

import (
	"context"
	"errors"
	"slices"
	"strings"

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
	variables, err := l.server.Variables(ctx, "log_replica_updates", "log_slave_updates", "wsrep_on")
	if err != nil || LogsReplicated(variables) {
		return err
	}
	if variables["wsrep_on"] == "ON" {
		return model.Mistake("mysql.url", "the server is a Galera node that does not log the other nodes' changes").
			Fix("start it with --log-slave-updates%s", thenRepair)
	}
	return l.RefuseReplica(ctx)
}

const thenRepair = "; if the index has documents already, then run `tidemark verify --repair`"

// LogsReplicated reads log_replica_updates, under either of its names.
func LogsReplicated(variables map[string]string) bool {
	return variables["log_replica_updates"] == "ON" || variables["log_slave_updates"] == "ON"
}

// RefuseReplica is for a server that does not log what it replicates.
func (l *Log) RefuseReplica(ctx context.Context) error {
	if replica, err := l.isReplica(ctx); err != nil || !replica {
		return err
	}
	return model.Mistake("mysql.url", "the server is a replica that does not log what it replicates").
		Fix("start it with --log-replica-updates (--log-slave-updates on MariaDB and MySQL 5.7), "+
			"or if it has been promoted, run RESET REPLICA ALL and turn read_only off%s", thenRepair)
}

// Replicated returns the last transactions that MariaDB has applied as a replica, and
// whether they are later than its log's. It keeps them whether or not it replicates by GTID.
func (l *Log) Replicated(ctx context.Context) (gtids string, unlogged bool, _ error) {
	row, err := l.server.Row(ctx, "SELECT @@global.gtid_slave_pos, @@global.gtid_binlog_pos FROM DUAL WHERE "+l.server.Guard())
	if err != nil {
		return "", false, err
	}
	applied, appliedErr := ParseGTIDs(l.server, row[0])
	logged, loggedErr := ParseGTIDs(l.server, row[1])
	if err := errors.Join(appliedErr, loggedErr); err != nil {
		return "", false, err
	}
	return row[0], !logged.Contains(applied), nil
}

// isReplica goes by what any user can see, if the channels are hidden.
// isReplica goes by what any user can see, if MariaDB hides the channels.
func (l *Log) isReplica(ctx context.Context) (bool, error) {
	if channels, err := l.server.ReplicaStatus(ctx); !l.server.MariaDB || !conn.Denied(err) {
		return len(channels) > 0, err
	}
	if row, err := l.server.Row(ctx, "SHOW GLOBAL STATUS LIKE 'Slaves_running'"); err != nil || row[1] != "0" {
		return err == nil, err
	}
	if variables, err := l.server.Variables(ctx, "read_only"); err != nil || variables["read_only"] == "OFF" {
		return false, err
	}
	_, unlogged, err := l.Replicated(ctx)
	return unlogged, err
}
