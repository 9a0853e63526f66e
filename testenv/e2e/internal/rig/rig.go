package rig

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/fakemodel"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/poll"
	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/search"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
	"github.com/tidemark/tidemark/testenv/internal/trap"
)

// Setup chooses a rig's servers. The zero value is one process, without Kafka, on
// the shared MySQL.
type Setup struct {
	Kafka, GTID bool
	// Server is for a case that must have MySQL to itself.
	Server *testenv.MySQL
	// OwnEngine and OwnBroker are for cases that stop those servers.
	OwnEngine *testenv.Search
	OwnBroker *testenv.Kafka
	// Direct leaves the proxies out, for loads too large to record.
	Direct bool
	// Limit turns a hang into a failure. The default is far above what a case needs.
	Limit time.Duration
}

var modes = map[string]Setup{"plain": {}, "kafka": {Kafka: true}, "gtid": {GTID: true}}

// everyMode is set by the build tag full.
var everyMode bool

// InModes runs a test in the first of the named modes, or with everyMode, in all of them in parallel.
func InModes(t *testing.T, names []string, test func(r *Rig)) {
	t.Parallel()
	for _, name := range ModesToRun(names) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(New(t, Mode(t, name)))
		})
	}
}

// ModesToRun is the first mode, or with the build tag full, all of them.
func ModesToRun(names []string) []string {
	if everyMode {
		return names
	}
	return names[:1]
}

// Mode returns the servers of "plain", "kafka" or "gtid".
func Mode(t *testing.T, name string) Setup {
	s, ok := modes[name]
	if !ok {
		t.Fatalf("no such mode: %s", name)
	}
	return s
}

// Rig is one case's private share of the servers. Its methods fail the test
// rather than return errors.
type Rig struct {
	*testing.T
	// RunsRelease is set where an earlier release runs too.
	RunsRelease bool
	// Ctx ends at the case's limit, or when a process dies unasked.
	Ctx   context.Context
	Abort context.CancelCauseFunc
	// ID names the database, the MySQL user and the pipeline, and starts every index's name.
	ID string
	// Where is the script line being run, for messages.
	Where string

	DB     *sql.DB       // as root, in UTC, past the proxy
	Engine search.Client // past the proxy
	Broker string        // empty without Kafka
	CLI    product.Command

	MySQLProxy  *mysqlproxy.Proxy
	SearchProxy *searchproxy.Proxy
	Traps       []*trap.Trap

	MySQLURL, Password, SearchURL string // as the product is given them

	model *fakemodel.Server
}

// New makes a database, a MySQL user and proxies for one case, and removes them when it ends.
func New(t *testing.T, s Setup) *Rig {
	t.Helper()
	r := &Rig{T: t, ID: "e2e" + strings.ToLower(rand.Text()[:10])}
	bin, err := Binary()
	r.Must(err)
	r.CLI = product.Command{Binary: bin, Dir: t.TempDir()}
	r.useMySQL(s)
	r.useSearch(s)
	if s.Kafka {
		r.useKafka(s)
	}
	// Not t.Context, which ends before the clean-ups that stop the processes.
	defaultLimit, badLimit := time.ParseDuration(cmp.Or(os.Getenv("TIDEMARK_TEST_LIMIT"), "5m"))
	if badLimit != nil {
		t.Fatalf("TIDEMARK_TEST_LIMIT: %v", badLimit)
	}
	limited, cancel := context.WithTimeout(context.Background(), cmp.Or(s.Limit, defaultLimit))
	r.Ctx, r.Abort = context.WithCancelCause(limited)
	t.Cleanup(cancel)
	return r
}

func (r *Rig) useMySQL(s Setup) {
	server, err := s.Server, error(nil)
	switch {
	case server != nil:
	case s.GTID:
		server, err = gtidServer()
	default:
		server, err = testenv.SharedMySQL(r.Context())
	}
	r.Must(err)

	// The product gets only the documented grants, so any write or lock of its own fails.
	admin := r.Open(server.DSN(""))
	r.Password = rand.Text()
	_, err = admin.ExecContext(r.Context(), fmt.Sprintf(`CREATE DATABASE %[1]s CHARACTER SET utf8mb4;
		CREATE USER %[1]s IDENTIFIED BY '%[2]s';
		GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s;
		GRANT SELECT ON `+"`%[1]s%%`"+`.* TO %[1]s`, r.ID, r.Password))
	r.Must(err)
	r.AtEnd(func(ctx context.Context) error { return r.dropDatabases(ctx, admin) })
	r.DB = r.Open(server.DSN(r.ID))

	addr := server.Addr()
	if !s.Direct {
		r.MySQLProxy, err = mysqlproxy.Start(addr)
		r.Must(err)
		r.AtEnd(func(context.Context) error { return errors.Join(r.MySQLProxy.Close(), r.checkGoodGuest()) })
		addr = r.MySQLProxy.Addr()
	}
	r.MySQLURL = fmt.Sprintf("mysql://%s:${MYSQL_PASSWORD}@%s/%[1]s", r.ID, addr)
	r.CLI.Env = append(r.CLI.Env, "MYSQL_PASSWORD="+r.Password)
}

func (r *Rig) Open(dsn string) *sql.DB {
	config, err := mysql.ParseDSN(dsn)
	r.Must(err)
	config.MultiStatements = true
	config.Params = map[string]string{"time_zone": "'+00:00'"}
	db, err := sql.Open("mysql", config.FormatDSN())
	r.Must(err)
	r.AtEnd(func(context.Context) error {
		db.SetMaxIdleConns(0) // one from before a restart cannot be closed cleanly
		return db.Close()
	})
	return db
}

// dropDatabases also drops any further database whose name the case began with its id.
func (r *Rig) dropDatabases(ctx context.Context, admin *sql.DB) error {
	var drops string
	err := admin.QueryRowContext(ctx, `SELECT GROUP_CONCAT('DROP DATABASE ', schema_name, ';' SEPARATOR '')
		FROM information_schema.schemata WHERE schema_name LIKE '`+r.ID+`%'`).Scan(&drops)
	if err != nil {
		return err
	}
	_, err = admin.ExecContext(ctx, "SET foreign_key_checks = 0;"+drops+"DROP USER "+r.ID)
	return err
}

func (r *Rig) useSearch(s Setup) {
	server, err := s.OwnEngine, error(nil)
	if server == nil {
		server, err = testenv.SharedSearch(r.Context())
	}
	r.Must(err)
	r.Engine, r.SearchURL = search.Client{URL: server.URL()}, server.URL()
	r.AtEnd(func(ctx context.Context) error { return r.Engine.DeleteIndexes(ctx, "*"+r.ID+"*") })
	if !s.Direct {
		r.SearchProxy = searchproxy.Start(server.URL(), r.Pipeline())
		r.AtEnd(func(context.Context) error { return errors.Join(r.SearchProxy.Close(), r.checkVersioned()) })
		r.SearchURL = r.SearchProxy.URL()
	}
}

// Pipeline is the name of the state index, the topic and the consumer group.
func (r *Rig) Pipeline() string { return "tidemark-" + r.ID }

// Alias is the real name of what a case's configuration calls index.
func (r *Rig) Alias(index string) string { return r.ID + "_" + index }

func (r *Rig) AtEnd(cleanUp func(ctx context.Context) error) {
	r.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		if err := cleanUp(ctx); err != nil {
			r.Errorf("at the end: %v", err)
		}
	})
}

func (r *Rig) Failf(format string, args ...any) {
	r.Helper()
	if r.Ctx != nil && r.Ctx.Err() != nil {
		r.Logf("the case was cut short: %v", context.Cause(r.Ctx))
	}
	r.Fatal(r.Where + fmt.Sprintf(format, args...))
}

func (r *Rig) Must(err error) {
	r.Helper()
	if err != nil {
		r.Failf("%v", err)
	}
}

// Until polls until check returns nil.
func (r *Rig) Until(check func() error) {
	r.Helper()
	r.Must(poll.Until(r.Ctx, check))
}

func (r *Rig) Exec(statements string) {
	r.Helper()
	_, err := r.DB.ExecContext(r.Ctx, statements)
	r.Must(err)
}

// Session is a connection of its own, for a transaction that stays open.
func (r *Rig) Session() *sql.Conn {
	r.Helper()
	conn, err := r.DB.Conn(r.Ctx)
	r.Must(err)
	r.AtEnd(func(ctx context.Context) error {
		_, err := conn.ExecContext(ctx, "ROLLBACK")
		return errors.Join(err, conn.Close())
	})
	return conn
}
