package e2e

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
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/poll"
	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/search"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
	"github.com/tidemark/tidemark/testenv/internal/trap"
)

// setup chooses a rig's servers. The zero value is one process, without Kafka, on
// the shared MySQL.
type setup struct {
	kafka, gtid bool
	// server is for a case that must have MySQL to itself.
	server *testenv.MySQL
	// ownEngine and ownBroker are for cases that stop those servers.
	ownEngine *testenv.Search
	ownBroker *testenv.Kafka
	// direct leaves the proxies out, for loads too large to record.
	direct bool
	// limit turns a hang into a failure. The default is far above what a case needs.
	limit time.Duration
}

var modes = map[string]setup{"plain": {}, "kafka": {kafka: true}, "gtid": {gtid: true}}

// everyMode is set by the build tag full.
var everyMode bool

// inModes runs a test in the first of the named modes, or with everyMode, in all of them in parallel.
func inModes(t *testing.T, names []string, test func(r *rig)) {
	t.Parallel()
	for _, name := range modesToRun(names) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(rigInMode(t, name))
		})
	}
}

func modesToRun(names []string) []string {
	if everyMode {
		return names
	}
	return names[:1]
}

func rigInMode(t *testing.T, name string) *rig {
	s, ok := modes[name]
	if !ok {
		t.Fatalf("no such mode: %s", name)
	}
	return newRig(t, s)
}

// rig is one case's private share of the servers. Its methods fail the test
// rather than return errors.
type rig struct {
	*testing.T
	// runsRelease is set where an earlier release runs too.
	runsRelease bool
	// ctx ends at the case's limit, or when a process dies unasked.
	ctx   context.Context
	abort context.CancelCauseFunc
	// id names the database, the MySQL user and the pipeline, and starts every index's name.
	id string
	// where is the script line being run, for messages.
	where string

	db     *sql.DB       // as root, in UTC, past the proxy
	engine search.Client // past the proxy
	broker string        // empty without Kafka
	cli    product.Command

	mysqlProxy  *mysqlproxy.Proxy
	searchProxy *searchproxy.Proxy
	traps       []*trap.Trap

	mysqlURL, password, searchURL string // as the product is given them
}

func newRig(t *testing.T, s setup) *rig {
	t.Helper()
	r := &rig{T: t, id: "e2e" + strings.ToLower(rand.Text()[:10])}
	bin, err := binary()
	r.must(err)
	r.cli = product.Command{Binary: bin, Dir: t.TempDir()}
	r.useMySQL(s)
	r.useSearch(s)
	if s.kafka {
		r.useKafka(s)
	}
	// Not t.Context, which ends before the clean-ups that stop the processes.
	defaultLimit, badLimit := time.ParseDuration(cmp.Or(os.Getenv("TIDEMARK_TEST_LIMIT"), "5m"))
	if badLimit != nil {
		t.Fatalf("TIDEMARK_TEST_LIMIT: %v", badLimit)
	}
	limited, cancel := context.WithTimeout(context.Background(), cmp.Or(s.limit, defaultLimit))
	r.ctx, r.abort = context.WithCancelCause(limited)
	t.Cleanup(cancel)
	return r
}

func (r *rig) useMySQL(s setup) {
	server, err := s.server, error(nil)
	switch {
	case server != nil:
	case s.gtid:
		server, err = gtidServer()
	default:
		server, err = testenv.SharedMySQL(r.Context())
	}
	r.must(err)

	// The product gets only the documented grants, so any write or lock of its own fails.
	admin := r.open(server.DSN(""))
	r.password = rand.Text()
	_, err = admin.ExecContext(r.Context(), fmt.Sprintf(`CREATE DATABASE %[1]s CHARACTER SET utf8mb4;
		CREATE USER %[1]s IDENTIFIED BY '%[2]s';
		GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s;
		GRANT SELECT ON `+"`%[1]s%%`"+`.* TO %[1]s`, r.id, r.password))
	r.must(err)
	r.atEnd(func(ctx context.Context) error { return r.dropDatabases(ctx, admin) })
	r.db = r.open(server.DSN(r.id))

	addr := server.Addr()
	if !s.direct {
		r.mysqlProxy, err = mysqlproxy.Start(addr)
		r.must(err)
		r.atEnd(func(context.Context) error { return errors.Join(r.mysqlProxy.Close(), r.checkGoodGuest()) })
		addr = r.mysqlProxy.Addr()
	}
	r.mysqlURL = fmt.Sprintf("mysql://%s:${MYSQL_PASSWORD}@%s/%[1]s", r.id, addr)
	r.cli.Env = append(r.cli.Env, "MYSQL_PASSWORD="+r.password)
}

func (r *rig) open(dsn string) *sql.DB {
	config, err := mysql.ParseDSN(dsn)
	r.must(err)
	config.MultiStatements = true
	config.Params = map[string]string{"time_zone": "'+00:00'"}
	db, err := sql.Open("mysql", config.FormatDSN())
	r.must(err)
	r.atEnd(func(context.Context) error { return db.Close() })
	return db
}

// dropDatabases also drops any further database whose name the case began with its id.
func (r *rig) dropDatabases(ctx context.Context, admin *sql.DB) error {
	var drops string
	err := admin.QueryRowContext(ctx, `SELECT GROUP_CONCAT('DROP DATABASE ', schema_name, ';' SEPARATOR '')
		FROM information_schema.schemata WHERE schema_name LIKE '`+r.id+`%'`).Scan(&drops)
	if err != nil {
		return err
	}
	_, err = admin.ExecContext(ctx, "SET foreign_key_checks = 0;"+drops+"DROP USER "+r.id)
	return err
}

func (r *rig) useSearch(s setup) {
	server, err := s.ownEngine, error(nil)
	if server == nil {
		server, err = testenv.SharedSearch(r.Context())
	}
	r.must(err)
	r.engine, r.searchURL = search.Client{URL: server.URL()}, server.URL()
	r.atEnd(func(ctx context.Context) error { return r.engine.DeleteIndexes(ctx, "*"+r.id+"*") })
	if !s.direct {
		r.searchProxy = searchproxy.Start(server.URL(), r.pipeline())
		r.atEnd(func(context.Context) error { return errors.Join(r.searchProxy.Close(), r.checkVersioned()) })
		r.searchURL = r.searchProxy.URL()
	}
}

// pipeline is the name of the state index, the topic and the consumer group.
func (r *rig) pipeline() string { return "tidemark-" + r.id }

// alias is the real name of what a case's configuration calls index.
func (r *rig) alias(index string) string { return r.id + "_" + index }

func (r *rig) atEnd(cleanUp func(ctx context.Context) error) {
	r.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		if err := cleanUp(ctx); err != nil {
			r.Errorf("at the end: %v", err)
		}
	})
}

func (r *rig) failf(format string, args ...any) {
	r.Helper()
	if r.ctx != nil && r.ctx.Err() != nil {
		r.Logf("the case was cut short: %v", context.Cause(r.ctx))
	}
	r.Fatal(r.where + fmt.Sprintf(format, args...))
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.failf("%v", err)
	}
}

// until polls until check returns nil.
func (r *rig) until(check func() error) {
	r.Helper()
	r.must(poll.Until(r.ctx, check))
}

func (r *rig) exec(statements string) {
	r.Helper()
	_, err := r.db.ExecContext(r.ctx, statements)
	r.must(err)
}

// session is a connection of its own, for a transaction that stays open.
func (r *rig) session() *sql.Conn {
	r.Helper()
	conn, err := r.db.Conn(r.ctx)
	r.must(err)
	r.atEnd(func(ctx context.Context) error {
		_, err := conn.ExecContext(ctx, "ROLLBACK")
		return errors.Join(err, conn.Close())
	})
	return conn
}
