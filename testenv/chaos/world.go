package chaos

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/fakemodel"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

const lease = 2 * time.Second

// backends are the engine and the brokers. They are slow to start, so runs can share them.
type backends struct {
	engine  *engine
	brokers *brokers
}

// openBackends must be followed by Close, even if it fails.
func openBackends(ctx context.Context, o options) (backends, error) {
	b := backends{&engine{}, &brokers{}}
	openEngine, openBrokers := b.engine.share, b.brokers.share
	if o.clusters {
		openEngine, openBrokers = b.engine.start, b.brokers.start
	}
	var starting errgroup.Group
	starting.Go(func() error { return openEngine(ctx) })
	if o.kafka {
		starting.Go(func() error { return openBrokers(ctx) })
	}
	return b, starting.Wait()
}

func (b backends) Close() error { return errors.Join(b.engine.Close(), b.brokers.Close()) }

// world is the servers and processes of one run.
type world struct {
	options
	backends
	report  *report
	history *history
	jobs    jobLog
	indexes []*index
	// The faults that change tables or the model need these of the workloads.
	catalogue *catalogue
	sharded   *orders   // nil in a run without orders
	embedded  *articles // nil in a run without articles
	// name is that of the pipeline, and starts that of each index.
	name, dir string
	journal   *log.Logger
	cleanups  []func() error

	databases []*database
	members   []*member
	// leader is the member that last saved the pipeline's state.
	leader atomic.Pointer[member]
	// operator runs commands over paths that have no faults.
	operator product.Command
	// heldBulks takes a request only while a fault is waiting for one.
	heldBulks chan *heldBulk

	harmlessDone, harmfulDone int // guarded by the catalogue's server being busy
	rebuildTurn               int
	explosions                atomic.Int64
	backup                    backup
}

func (w *world) topic() string { return "tidemark-" + w.name }

func (w *world) atEnd(cleanup func() error) { w.cleanups = append(w.cleanups, cleanup) }

// note adds a line to the journal, which is kept beside the processes' logs.
func (w *world) note(format string, args ...any) { w.journal.Printf(format, args...) }

func (w *world) open(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*patience) // the servers may need installing
	defer cancel()
	w.name = "chaos_" + strings.ToLower(rand.Text()[:10])
	if w.dir, err = os.MkdirTemp("", "tidemark-chaos-"); err != nil {
		return err
	}
	journal, err := w.createLog("faults")
	if err != nil {
		return err
	}
	w.journal = log.New(journal, "", log.Ltime|log.Lmicroseconds)
	w.atEnd(func() error { return w.engine.data[0].DeleteIndexes(context.Background(), "*"+w.name+"*") })
	if w.kafka {
		w.atEnd(func() error { return w.brokers.deleteTopic(w.topic()) })
	}
	if err := w.startDatabases(ctx); err != nil {
		return err
	}
	if err := w.loadTables(ctx); err != nil {
		return err
	}
	operator, err := w.openLinks(nil)
	if err != nil {
		return err
	}
	if w.operator, err = w.configure("operator", operator); err != nil {
		return err
	}
	for i := range w.processes {
		if err := w.addMember(fmt.Sprint("process-", i+1)); err != nil {
			return err
		}
	}
	return nil
}

// close keeps the logs of a run that went wrong.
func (w *world) close(wentWrong bool) (err error) {
	for _, cleanup := range slices.Backward(w.cleanups) {
		err = errors.Join(err, cleanup())
	}
	if wentWrong || w.keepLogs {
		w.report.logs = w.dir
		return err
	}
	return errors.Join(err, os.RemoveAll(w.dir))
}

func (w *world) createLog(name string) (*os.File, error) {
	file, err := os.Create(filepath.Join(w.dir, name+".log"))
	if err == nil {
		w.atEnd(file.Close)
	}
	return file, err
}

// sessionTimeout is as short as the broker allows.
func (w *world) sessionTimeout() time.Duration {
	if w.kafka && !w.clusters {
		return 6 * time.Second
	}
	return lease
}

// mariaDBArgs have the smallest binlog files that the server allows, and let semi-sync hold a commit before it is visible.
var mariaDBArgs = []string{"--max-binlog-size=4096", "--rpl-semi-sync-master-wait-point=AFTER_SYNC", "--rpl-semi-sync-master-timeout=3600000"}

// startDatabases gives the replica to the last, which has the tables with joins.
func (w *world) startDatabases(ctx context.Context) error {
	chosen, err := testenv.DefaultMySQLOptions()
	if err != nil {
		return err
	}
	chosen.Args = []string{"--plugin-load-add=semisync_source.so", "--loose-rpl-semi-sync-source-timeout=3600000"}
	if w.mariaDB {
		chosen.Version, chosen.Args = "mariadb", mariaDBArgs
	}
	var starting errgroup.Group
	var instances []*instance
	start := func(opts testenv.MySQLOptions) *instance {
		n := &instance{}
		instances = append(instances, n)
		opts.ServerID = uint32(len(instances))
		starting.Go(func() (err error) { n.MySQL, err = testenv.StartMySQL(ctx, opts); return err })
		return n
	}
	for i := range w.servers {
		s, opts := &database{report: w.report}, chosen
		if w.servers > 1 {
			s.name = fmt.Sprint("db", i+1)
		}
		if w.replica && i == w.servers-1 {
			opts.GTID, opts.Args = true, slices.Concat(opts.Args, pairArgs)
			s.replica = start(opts)
		}
		s.primary.Store(start(opts))
		w.databases = append(w.databases, s)
	}
	err = starting.Wait()
	for _, n := range instances {
		if n.MySQL != nil {
			w.atEnd(n.Close)
			err = errors.Join(err, w.connect(n))
		}
	}
	return err
}

func (w *world) connect(n *instance) (err error) {
	open := func(schema string, variables map[string]string) (*sql.DB, error) {
		config, err := mysql.ParseDSN(n.DSN(schema))
		if err != nil {
			return nil, err
		}
		config.MultiStatements, config.Logger, config.Params = true, w.journal, variables
		connector, err := mysql.NewConnector(config)
		if err != nil {
			return nil, err
		}
		db := sql.OpenDB(connector)
		db.SetMaxIdleConns(4)
		w.atEnd(func() error {
			db.SetMaxIdleConns(0) // one from before a restart cannot be closed cleanly
			return db.Close()
		})
		return db, nil
	}
	if n.admin, err = open("", nil); err != nil {
		return err
	}
	limit := strconv.Itoa(writerLockWait)
	n.db, err = open("shop", map[string]string{"lock_wait_timeout": limit, "innodb_lock_wait_timeout": limit})
	return err
}

func (w *world) loadTables(ctx context.Context) (err error) {
	for _, s := range w.databases {
		primary := s.primary.Load()
		if s.replica != nil {
			if err := errors.Join(primary.lead(ctx), s.replica.follow(ctx, primary)); err != nil {
				return err
			}
		}
		err := primary.exec(ctx, `CREATE DATABASE shop CHARACTER SET utf8mb4; CREATE USER search IDENTIFIED BY 'search';
			GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO search; GRANT SELECT ON shop.* TO search`)
		if err != nil {
			return err
		}
	}
	// The leader keeps the first server for itself, so on the last the joins can go to a delegate.
	last := w.databases[len(w.databases)-1]
	if w.catalogue, err = loadCatalogue(ctx, last, w.seed, w.products); err != nil {
		return err
	}
	w.indexes = []*index{{workload: w.catalogue, alias: w.name + "_products", share: 1}}
	add := func(x *index) {
		w.indexes[0].share -= x.share
		w.indexes = append(w.indexes, x)
	}
	if w.orders > 0 {
		if w.sharded, err = loadOrders(ctx, w.databases, w.options); err != nil {
			return err
		}
		add(&index{workload: w.sharded, alias: w.name + "_orders", routings: customers, share: 0.2})
	}
	if w.lots > 0 {
		auction, err := loadLots(ctx, last, w.options)
		if err != nil {
			return err
		}
		add(&index{workload: auction, alias: w.name + "_lots", share: 0.15})
		add(&index{workload: openLots{auction}, alias: w.name + "_open"})
	}
	if w.articles > 0 {
		model := fakemodel.StartCounting()
		w.atEnd(func() error { model.Close(); return nil })
		if w.embedded, err = loadArticles(ctx, last, model, w.options); err != nil {
			return err
		}
		add(&index{workload: w.embedded, alias: w.name + "_articles", share: 0.1})
	}
	for _, s := range w.databases {
		if err := s.createStaging(ctx); err != nil {
			return err
		}
	}
	if last.replica != nil {
		return last.replica.catchUp(ctx, last.primary.Load())
	}
	return nil
}

// paths are one process's own ways to MySQL and to the index.
type paths struct {
	mysqlLinks links // one for each server
	indexLinks links // one for each data node
}

func (w *world) openLinks(sender *member) (p paths, _ error) {
	open := func(upstream string) (*link, error) {
		l, err := openLink(upstream)
		if err == nil {
			w.atEnd(l.Close)
		}
		return l, err
	}
	for _, s := range w.databases {
		l, err := open(s.primary.Load().Addr())
		if err != nil {
			return p, err
		}
		p.mysqlLinks, s.links = append(p.mysqlLinks, l), append(s.links, l)
	}
	for _, node := range w.engine.data {
		l, err := open(w.openTap(sender, node))
		if err != nil {
			return p, err
		}
		p.indexLinks = append(p.indexLinks, l)
	}
	return p, nil
}

func (w *world) addMember(name string) (err error) {
	m := &member{name: name}
	if m.paths, err = w.openLinks(m); err != nil {
		return err
	}
	if m.command, err = w.configure(name, m.paths); err != nil {
		return err
	}
	if m.command.Stderr, err = w.createLog(name); err != nil {
		return err
	}
	w.members = append(w.members, m)
	w.atEnd(m.Close)
	return nil
}

func (w *world) configure(name string, p paths) (product.Command, error) {
	servers := `url: "mysql://` + p.mysqlLinks[0].addr + `/shop"`
	if len(p.mysqlLinks) > 1 {
		var entries []string
		for i, l := range p.mysqlLinks {
			entries = append(entries, fmt.Sprintf(`%s: "mysql://%s/shop"`, w.databases[i].name, l.addr))
		}
		servers = "servers: {" + strings.Join(entries, ", ") + "}"
	}
	// Small, paced pages make a load last long enough for changes and faults to fall between them.
	// The audit is off, because it would repair a loss before a check could see it.
	config := fmt.Sprintf(`name: %[1]s
mysql: {%[2]s, username: search, password: search, time_zone: UTC}
elasticsearch: {url: ["http://%[3]s"], request_timeout: 15s}
http: {listen: "off"}
lease: %[4]s
scan: {page_size: 200, max_rows_per_second: 3000}
rebuild: {keep_previous: 1h}
verify: {interval: 0}
indexes:
`, w.name, servers, strings.Join(p.indexLinks.addrs(), `", "http://`), lease)
	for _, x := range w.indexes {
		config += fmt.Sprintf("  %s: %s\n", x.alias, x.definition())
	}
	if w.embedded != nil {
		config += w.embedded.embedders()
	}
	if w.lanes > 0 {
		config += fmt.Sprintf("lanes: %d\n", w.lanes)
	}
	if w.kafka {
		config += fmt.Sprintf("kafka: {brokers: [\"%s\"], session_timeout: %s, partitions: 3}\n", strings.Join(w.brokers.addrs, `", "`), w.sessionTimeout())
	}
	command := product.Command{Binary: w.binary, Dir: filepath.Join(w.dir, name)}
	if err := os.Mkdir(command.Dir, 0o700); err != nil {
		return command, err
	}
	return command, os.WriteFile(filepath.Join(command.Dir, "tidemark.yaml"), []byte(config), 0o600)
}
