//go:build bench && linux

package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/bench/internal/report"
	"github.com/tidemark/tidemark/testenv/internal/fakemodel"
	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/search"
)

// scope ends what was set up in it, last first.
type scope struct{ endings []func(context.Context) error }

func (s *scope) atEnd(end func(context.Context) error) { s.endings = append(s.endings, end) }

func (s *scope) close(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Minute)
	defer cancel()
	for _, end := range slices.Backward(s.endings) {
		err = errors.Join(err, end(ctx))
	}
	s.endings = nil
	return err
}

// bench holds the servers, and all that turns share. The shared things are made on first use.
type bench struct {
	options
	scope
	// id starts the name of everything on the servers.
	id     string
	names  int
	logs   string
	binary product.Binary

	// attached is set if the environment named MySQL, which then outlasts the run.
	attached bool
	mysql    *mysql.Config
	admin    *sql.DB
	broker   broker
	engine   engine
	pids     struct{ mysql, kafka, search int } // zero if unknown
	setup    report.Setup

	// Writers change only shop, and the data of embedded.
	shop, large, tenth, sharded *dataset
	flat, joined, embedded      subject
	// embeddedQuarter has a quarter of embedded's rows, and model embeds the texts of both.
	embeddedQuarter *dataset
	model           *fakemodel.Server
	backlog         *backlog
	// isPinned is set during a turn in which the index has a core of its own.
	isPinned bool
	// searchesAreWarm is set once the engine has answered warmUpSearches.
	searchesAreWarm bool
	// Each of these is zero until the first ceiling of its kind has chosen it.
	sharedShape, pinnedShape shape
	worker                   *worker
}

func (b *bench) open(ctx context.Context) error {
	b.id = "bench" + strings.ToLower(rand.Text()[:8])
	b.shop, b.sharded = &dataset{rows: b.Rows, layout: flatTable}, &dataset{rows: b.Rows, layout: shardedTables}
	b.large, b.tenth = &dataset{rows: b.LargeRows, layout: largeTable}, &dataset{rows: b.TenthRows(), layout: largeTable}
	b.flat = subject{data: b.shop, index: flatIndex}
	b.joined = subject{data: &dataset{rows: b.JoinedRows(), layout: joinedTables}, index: joinedIndex}
	b.embedded = subject{data: &dataset{rows: b.Rows, layout: embeddedTable}, index: embeddedIndex}
	b.embeddedQuarter, b.model = &dataset{rows: b.Rows / 4, layout: embeddedTable}, fakemodel.StartCounting()
	b.atEnd(func(context.Context) error { b.model.Close(); return nil })
	var err error
	if b.logs, err = filepath.Abs(filepath.Join(b.out, "logs", b.id)); err != nil {
		return err
	}
	if err := os.MkdirAll(b.logs, 0o755); err != nil {
		return err
	}
	temporary, err := os.MkdirTemp("", "tidemark-bench-")
	if err != nil {
		return err
	}
	b.atEnd(func(context.Context) error { return errors.Join(testenv.CloseShared(), os.RemoveAll(temporary)) })
	progress("building, and finding or starting the servers; logs go to %s", b.logs)
	var group errgroup.Group
	group.Go(func() (err error) { b.binary, err = product.Build(ctx, temporary); return err })
	group.Go(func() error { _, err := testenv.SharedEnv(ctx); return err })
	if err := group.Wait(); err != nil {
		return err
	}
	database, mysqlErr := testenv.SharedMySQL(ctx)
	kafka, kafkaErr := testenv.SharedKafka(ctx)
	cluster, searchErr := testenv.SharedSearch(ctx)
	if err := errors.Join(mysqlErr, kafkaErr, searchErr); err != nil {
		return err
	}
	b.pids.mysql, b.pids.kafka, b.pids.search = database.PID(), kafka.PID(), cluster.PID()
	b.broker, b.engine = broker(kafka.Addr()), engine{search.Client{URL: cluster.URL()}}
	if b.mysql, err = mysql.ParseDSN(database.DSN("")); err != nil {
		return err
	}
	if b.admin, err = b.connect(""); err != nil {
		return err
	}
	b.attached = database.PID() == 0
	if b.bufferPool == 0 && !b.attached {
		b.bufferPool = 2048 // holds the tables of a plain run
	}
	if b.bufferPool != 0 {
		if err := b.resizeBufferPool(ctx); err != nil {
			return err
		}
	}
	return b.describeSetup(ctx)
}

func (b *bench) resizeBufferPool(ctx context.Context) error {
	if err := execute(ctx, b.admin, fmt.Sprintf("SET GLOBAL innodb_buffer_pool_size = %d", int64(b.bufferPool)<<20)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, b.turnTimeout)
	defer cancel()
	var status string
	err := until(ctx, func() (bool, error) {
		err := b.admin.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Innodb_buffer_pool_resize_status'").Scan(new(string), &status)
		return status == "" || strings.HasPrefix(status, "Completed") || strings.HasPrefix(status, "Size did not change"), err
	})
	if err != nil {
		return fmt.Errorf("resize the buffer pool, whose status is %q: %w", status, err)
	}
	return nil
}

func (b *bench) connect(database string) (*sql.DB, error) {
	config := b.mysql.Clone()
	config.DBName, config.Params = database, map[string]string{"time_zone": "'+00:00'"}
	db, err := sql.Open("mysql", config.FormatDSN())
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(pacedConnections)
	b.atEnd(func(context.Context) error { return db.Close() })
	return db, nil
}

// newName returns a name that is not the start of any other.
func (b *bench) newName() string {
	b.names++
	return fmt.Sprintf("%s-%04d", b.id, b.names)
}

// until is for the clock's end: unlike poll.Until, it never pauses long.
func until(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := async.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}
