// Package conn holds connections to one MySQL server, and to no other.
package conn

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/variables"
)

const (
	dialTimeout  = 5 * time.Second
	writeTimeout = 5 * time.Minute
)

// Config is how to reach the server.
type Config struct {
	Network, Address string
	User, Password   string
	Database         string
	TLS              *tls.Config
	// PreferredTLS is used if TLS is nil and the server offers it.
	PreferredTLS *tls.Config
	// Login may replace Password and TLS: see Secrets.
	Login *login.Login
	// LongestAggregate is the size at which GROUP_CONCAT is cut, if that is above MySQL's default.
	LongestAggregate int
	// MaxQueryTime is when the server ends a query, unless its own limit is lower.
	MaxQueryTime time.Duration
	// SessionVariables are those that the application's URL sets.
	SessionVariables map[string]string
	// Values are kept out of the server's error messages, which can quote a query.
	Values *variables.Values
	// Limit is shared by the Servers of a process. If nil, this one gets its own.
	Limit *Limit
}

// Server is the server that answered when it was opened. A connection that
// reaches another fails with model.ErrReplan.
type Server struct {
	Config
	// Identity survives a restart, and differs between a primary and its replicas.
	Identity string
	Version  string
	MariaDB  bool
	// MySQL57 has no WITH, ST_Transform or SET PERSIST.
	MySQL57 bool
	// Galera is set on a node of a MariaDB cluster. Its GTIDs may mean other transactions on another node.
	Galera bool
	// FoldsNames is whether table names are compared without regard to case.
	FoldsNames bool
	Client     Client

	id          uint32
	fingerprint string
	guard       string
	connector   driver.Connector
	// offersTLS is set once a connection has taken up PreferredTLS.
	offersTLS atomic.Bool
	db        atomic.Pointer[sql.DB]
	shared    async.SharedResult[string, []Row]
}

// Open connects and pins the server.
func Open(ctx context.Context, config Config) (*Server, error) {
	s := &Server{}
	settings := mysql.NewConfig()
	settings.Net, settings.Addr, settings.DBName = config.Network, config.Address, config.Database
	settings.User, settings.AllowCleartextPasswords = config.User, config.Login.MakesTokens()
	settings.Timeout, settings.WriteTimeout = dialTimeout, writeTimeout
	logged := &driverLog{}
	settings.Logger = logged
	if err := settings.Apply(mysql.TinyInt1IsBool(false), mysql.BeforeConnect(s.signIn)); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(settings)
	if err != nil {
		return nil, err
	}
	if config.Limit == nil {
		config.Limit = NewLimit(DefaultConnections, true, slog.Default())
	}
	config.MaxQueryTime = cmp.Or(config.MaxQueryTime, DefaultMaxQueryTime)
	s.Config, s.connector = config, connector
	if err := s.identify(ctx); err != nil {
		return nil, fmt.Errorf("connecting to MySQL at %s: %w", config.Address, s.explain(err, logged.reason()))
	}
	s.Reopen()
	return s, nil
}

// Reopen lets a server that was closed take queries again.
func (s *Server) Reopen() {
	db := sql.OpenDB(pinned{s})
	s.Limit.add(db)
	db.SetConnMaxIdleTime(time.Minute)
	s.db.Store(db)
}

// Traits returns all that was learned of the server when it was opened, for comparison.
func (s *Server) Traits() string {
	return fmt.Sprintln(s.fingerprint, s.Version, s.Galera, s.FoldsNames, s.Client)
}

// Close ends every connection.
func (s *Server) Close() error {
	db := s.db.Load()
	defer s.Limit.remove(db)
	return db.Close()
}

// Dial reports whether a new connection can be made in time. It waits for none that queries use.
func (s *Server) Dial(ctx context.Context, within time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	if err := s.Limit.killer.take(ctx); err != nil {
		return fmt.Errorf("MySQL at %s does not answer: %w", s.Address, err)
	}
	defer s.Limit.killer.free()
	c, err := s.connector.Connect(ctx)
	if err != nil {
		return fmt.Errorf("connecting to MySQL at %s: %w", s.Address, err)
	}
	if err = errors.Join(s.checkServer(ctx, c), c.Close()); err != nil {
		return fmt.Errorf("MySQL at %s does not answer: %w", s.Address, err)
	}
	return nil
}

func (s *Server) identify(ctx context.Context) (err error) {
	if err := s.Limit.busy.take(ctx); err != nil {
		return err
	}
	defer s.Limit.busy.free()
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	c, err := s.dial(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	if s.Version, err = ask(ctx, c, "SELECT VERSION()"); err != nil {
		return err
	}
	s.MariaDB = strings.Contains(s.Version, "MariaDB")
	folding, err := ask(ctx, c, "SELECT CONCAT(@@lower_case_table_names)")
	if err != nil {
		return err
	}
	s.FoldsNames = folding != "0"
	s.MySQL57 = !s.MariaDB && strings.HasPrefix(s.Version, "5.")
	if s.Client, err = readClient(ctx, c, s.SessionVariables); err != nil {
		return err
	}
	return s.pin(ctx, c)
}

// pin learns what tells the server from every other.
func (s *Server) pin(ctx context.Context, c driver.Conn) (err error) {
	if s.fingerprint, err = ask(ctx, c, s.FingerprintQuery()); err != nil {
		return err
	}
	s.guard = s.newGuard()
	s.Identity, _, _ = strings.Cut(s.fingerprint, " ")
	_, id, _ := strings.Cut(s.Identity, "/")
	if _, err := fmt.Sscan(id, &s.id); err != nil || !s.MariaDB {
		return err
	}
	clustered, err := ask(ctx, c, "SELECT COALESCE(MAX(VARIABLE_VALUE), '') FROM information_schema.GLOBAL_VARIABLES WHERE VARIABLE_NAME = 'WSREP_ON'")
	s.Galera = clustered == "ON"
	if s.Galera { // the nodes may share a server_id
		s.Identity = s.fingerprint
	}
	return err
}

// FingerprintQuery selects the one value that CheckFingerprint wants.
func (s *Server) FingerprintQuery() string { return "SELECT CONCAT(" + s.fingerprintParts() + ")" }

func (s *Server) fingerprintParts() string {
	uuid := "@@server_uuid"
	if s.MariaDB {
		uuid = "'mariadb'"
	}
	return uuid + ", '/', @@server_id, ' ', @@hostname, ':', @@port"
}

// CheckFingerprint returns model.ErrReplan if a connection reached another server.
func (s *Server) CheckFingerprint(fingerprint string) error {
	if fingerprint != s.fingerprint {
		return fmt.Errorf("%w: %s now leads to server %s, not %s, as after a failover or through a proxy that spreads reads", model.ErrReplan, s.Address, fingerprint, s.fingerprint)
	}
	return nil
}

// sessionSettings undo whatever the server's defaults could do to our own queries. The
// timeouts bound how long a session holds one table while it waits for another,
// or for a client that has stopped reading.
func (s *Server) sessionSettings() string {
	settings := "SET NAMES utf8mb4, time_zone = '+00:00', " + s.Client.settings() + ", autocommit = 1, " +
		"sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_auto_is_null = 0, sql_quote_show_create = 1, sql_notes = 0, " +
		"innodb_lock_wait_timeout = 1, lock_wait_timeout = 1, net_write_timeout = " + silentClientSeconds +
		", group_concat_max_len = " + strconv.Itoa(max(s.LongestAggregate, 1024))
	// The server enforces the limit on time, so it holds even if we are frozen or killed.
	const atMost = "IF(@@%[1]s > 0 AND @@%[1]s < %[2]v, @@%[1]s, %[2]v)"
	if s.MariaDB {
		settings += ", max_statement_time = " + fmt.Sprintf(atMost, "max_statement_time", s.MaxQueryTime.Seconds())
		return settings + ", in_predicate_conversion_threshold = 0, max_error_count = GREATEST(@@max_error_count, 1024)"
	}
	settings += ", max_execution_time = CAST(" + fmt.Sprintf(atMost, "max_execution_time", s.MaxQueryTime.Milliseconds()) + " AS UNSIGNED)"
	// A row to be sorted must fit in the buffer, which is allocated as it fills.
	settings += ", sort_buffer_size = 16777216"
	// Row images hold a generated primary key even where the catalog hides it.
	return settings + " /*!80030 , show_gipk_in_create_table_and_information_schema = 1 */"
}

func (s *Server) checkServer(ctx context.Context, c driver.Conn) error {
	fingerprint, err := ask(ctx, c, s.FingerprintQuery())
	if err != nil {
		return err
	}
	return s.CheckFingerprint(fingerprint)
}

// ask returns the one string that query selects.
func ask(ctx context.Context, c driver.Conn, query string) (_ string, err error) {
	rows, err := c.(driver.QueryerContext).QueryContext(ctx, query, nil)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	row := make([]driver.Value, 1)
	if err := rows.Next(row); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s", row[0]), nil
}
