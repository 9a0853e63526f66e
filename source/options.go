// Package source is the MySQL side of a pipeline: it plans definitions against
// the schema, builds documents, and says which of them have gone stale.
package source

import (
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/variables"
	"github.com/tidemark/tidemark/watermark"
)

// Options says where MySQL is and how to read it.
type Options struct {
	// Network is "tcp" or "unix".
	Network, Address string
	User, Password   string
	// Database holds the tables whose names are not qualified.
	Database string
	// TLS is required of the server. If it is nil, PreferredTLS is used where the
	// server offers TLS. With neither, connections are plain.
	TLS, PreferredTLS *tls.Config
	// Login keeps the secrets current. Package tidemark sets it; with nil they never change.
	Login *login.Login
	// TimeZone is the zone of DATETIME columns, as a name or an offset such as
	// +08:00. Empty means the server's.
	TimeZone string
	// SessionVariables are those that the application sets and that change what SQL means, such as sql_mode.
	SessionVariables map[string]string

	// Poll finds changes by updated_at, every PollInterval, instead of in the
	// binlog. What that cannot see waits for a reconcile, every ReconcileEvery.
	Poll           bool
	PollInterval   time.Duration
	ReconcileEvery time.Duration
	Windows        watermark.Windows
	PageSize       int

	// A document past either limit is a failure.
	MaxDocumentBytes int
	MaxArrayLength   int
	// MaxThreadsRunning is the server load above which jobs wait; zero is no limit.
	MaxThreadsRunning int
	// MaxConnections caps the connections to MySQL, binlog dumps included. Zero means 16.
	MaxConnections int
	// MaxQueryTime is the limit on each query. Zero means 15 s.
	MaxQueryTime time.Duration

	// Variables has the values that definitions refer to. Package tidemark sets it.
	Variables *variables.Values

	Log *slog.Logger
}
