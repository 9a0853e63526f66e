package binlog

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tidemark/tidemark/source/internal/conn"
)

// Retention is how long a server keeps a file of its log after the last write.
type Retention struct {
	// Period is zero if none is set. RDS then purges a file as soon as it can, and other servers never.
	Period time.Duration
	// RDS is set on Amazon RDS and Aurora, which go by a setting of their own.
	RDS bool
	// Hidden is set if the user may not read that setting.
	Hidden bool
}

// ReadRetention asks the server.
func ReadRetention(ctx context.Context, server *conn.Server) (Retention, error) {
	variables, err := server.Variables(ctx, "binlog_expire_logs_auto_purge", "binlog_expire_logs_seconds", "expire_logs_days", "basedir", "log_bin_basename")
	if err != nil {
		return Retention{}, err
	}
	// A user is denied a table whether or not it exists, so the paths must tell.
	if strings.HasPrefix(variables["basedir"], "/rdsdbbin/") || strings.HasSuffix(variables["log_bin_basename"], "/mysql-bin-changelog") {
		if retention, err := retentionOnRDS(ctx, server); !conn.Is(err, mysql.ER_NO_SUCH_TABLE) {
			return retention, err
		}
	}
	if variables["binlog_expire_logs_auto_purge"] == "OFF" {
		return Retention{}, nil
	}
	period, err := periodOf(variables["binlog_expire_logs_seconds"], time.Second)
	if err == nil && period == 0 {
		period, err = periodOf(variables["expire_logs_days"], 24*time.Hour)
	}
	return Retention{Period: period}, err
}

func retentionOnRDS(ctx context.Context, server *conn.Server) (Retention, error) {
	row, err := server.Row(ctx, "SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'")
	if conn.Denied(err) || errors.Is(err, conn.ErrNoRow) {
		return Retention{RDS: true, Hidden: conn.Denied(err)}, nil
	} else if err != nil {
		return Retention{}, err
	}
	period, err := periodOf(row[0], time.Hour)
	return Retention{Period: period, RDS: true}, err
}

func periodOf(count string, unit time.Duration) (time.Duration, error) {
	n, err := strconv.ParseFloat(cmp.Or(count, "0"), 64)
	return time.Duration(n * float64(unit)), err
}
