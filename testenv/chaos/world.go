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
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/segmentio/kafka-go"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/search"
)

const lease = 2 * time.Second

// world is the servers and processes of one run.
type world struct {
	options
	report  *report
	history *history
	indexes []*index
	// The faults that change tables need these two of the workloads.
	catalogue *catalogue
	sharded   *orders // nil in a run without orders
	// name is that of the pipeline, and starts that of each index.
	name, dir string
	journal   *log.Logger
	cleanups  []func() error

	databases []*database
	broker    *testenv.Kafka
	search    *testenv.Search
	engine    search.Client
	kafkaLink *link // nil unless the broker is the run's own

	members []*member
	// leader is the member that last saved the pipeline's state.
	leader atomic.Pointer[member]
	// operator runs commands over paths that have no faults.
	operator product.Command
	// heldBulks takes a request only while a fault is waiting for one.
	heldBulks chan *heldBulk

	kafkaBusy                 sync.Mutex
	engineBusy                sync.RWMutex
	harmlessDone, harmfulDone int // guarded by the catalogue's server being busy
}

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
	if err := w.startServers(ctx); err != nil {
		return err
	}
	if err := w.loadTables(ctx); err != nil {
		return err
	}
	var direct []string
	for _, s := range w.databases {
		direct = append(direct, s.Addr())
	}
	if w.operator, err = w.configure("operator", direct, w.openTap(nil)); err != nil {
		return err
	}
	for i := range w.processes {
		if err := w.addMember(ctx, fmt.Sprint("process-", i+1)); err != nil {
			return err
		}
	}
	return nil
}

// close keeps the logs of a run that went wrong.
func (w *world) close(brokeDown bool) (err error) {
	for _, cleanup := range slices.Backward(w.cleanups) {
		err = errors.Join(err, cleanup())
	}
	if brokeDown || w.keepLogs || w.report.failed() {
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
	if w.kafka && !w.ownJVMs {
		return 6 * time.Second
	}
	return lease
}

func (w *world) startServers(ctx context.Context) error {
	chosen, err := testenv.DefaultMySQLOptions()
	if err != nil {
		return err
	}
	chosen.Args = []string{"--plugin-load-add=semisync_source.so", "--loose-rpl-semi-sync-source-timeout=3600000"}
	var starting errgroup.Group
	for i := range w.servers {
		s := &database{}
		if w.servers > 1 {
			s.name = fmt.Sprint("db", i+1)
		}
		w.databases = append(w.databases, s)
		starting.Go(func() (err error) { s.MySQL, err = testenv.StartMySQL(ctx, chosen); return err })
	}
	starting.Go(func() error { return w.startEngine(ctx) })
	starting.Go(func() error { return w.startBroker(ctx) })
	err = starting.Wait()
	for _, s := range w.databases {
		if s.MySQL != nil {
			w.atEnd(s.Close)
		}
	}
	if w.kafkaLink != nil {
		w.atEnd(w.kafkaLink.Close)
	}
	switch {
	case w.search != nil && w.ownJVMs:
		w.atEnd(w.search.Close)
	case w.search != nil:
		w.atEnd(func() error { return w.engine.DeleteIndexes(context.Background(), "*"+w.name+"*") })
	}
	switch {
	case w.broker != nil && w.ownJVMs:
		w.atEnd(w.broker.Close)
	case w.broker != nil:
		w.atEnd(w.deleteTopic)
	}
	return err
}

func (w *world) startEngine(ctx context.Context) (err error) {
	if w.ownJVMs {
		w.search, err = testenv.StartSearch(ctx, testenv.SearchOptions{})
	} else {
		w.search, err = testenv.SharedSearch(ctx)
	}
	if err == nil {
		w.engine = search.Client{URL: w.search.URL()}
	}
	return err
}

func (w *world) startBroker(ctx context.Context) (err error) {
	if !w.kafka {
		return nil
	}
	if !w.ownJVMs {
		w.broker, err = testenv.SharedKafka(ctx)
		return err
	}
	// Clients go where the broker tells them to, so the link must exist first.
	if w.kafkaLink, err = openLink(""); err != nil {
		return err
	}
	w.broker, err = testenv.StartKafka(ctx, testenv.KafkaOptions{Properties: map[string]string{
		"advertised.listeners":         "PLAINTEXT://" + w.kafkaLink.addr,
		"group.min.session.timeout.ms": "1000",
	}})
	if err != nil {
		return err
	}
	w.kafkaLink.upstream = w.broker.Addr()
	return w.kafkaLink.reset()
}

func (w *world) deleteTopic() error {
	transport := &kafka.Transport{}
	defer transport.CloseIdleConnections()
	client, topic := kafka.Client{Addr: kafka.TCP(w.broker.Addr()), Transport: transport, Timeout: patience}, "tidemark-"+w.name
	res, err := client.DeleteTopics(context.Background(), &kafka.DeleteTopicsRequest{Topics: []string{topic}})
	if err == nil && !errors.Is(res.Errors[topic], kafka.UnknownTopicOrPartition) {
		err = res.Errors[topic]
	}
	return err
}

func (w *world) connect(s *database, schema string) (*sql.DB, error) {
	config, err := mysql.ParseDSN(s.DSN(schema))
	if err != nil {
		return nil, err
	}
	config.MultiStatements, config.Logger = true, w.journal
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	w.atEnd(func() error {
		db.SetMaxIdleConns(0) // one from before a restart cannot be closed cleanly
		return db.Close()
	})
	return db, nil
}

func (w *world) createSchema(ctx context.Context, s *database) error {
	admin, err := w.connect(s, "")
	if err != nil {
		return err
	}
	_, err = admin.ExecContext(ctx, `CREATE DATABASE shop; CREATE USER search IDENTIFIED BY 'search';
		GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO search; GRANT SELECT ON shop.* TO search`)
	if err != nil {
		return err
	}
	s.db, err = w.connect(s, "shop")
	return err
}

func (w *world) loadTables(ctx context.Context) (err error) {
	for _, s := range w.databases {
		if err := w.createSchema(ctx, s); err != nil {
			return err
		}
	}
	// The leader keeps the first server for itself, so on the last the joins can go to a delegate.
	if w.catalogue, err = loadCatalogue(ctx, w.databases[len(w.databases)-1], w.seed, w.products); err != nil {
		return err
	}
	w.indexes = []*index{{workload: w.catalogue, alias: w.name + "_products", share: 1}}
	if w.orders == 0 {
		return nil
	}
	const share = 0.2
	w.sharded, err = loadOrders(ctx, w.databases, w.options)
	w.indexes[0].share -= share
	w.indexes = append(w.indexes, &index{workload: w.sharded, alias: w.name + "_orders", routings: customers, share: share})
	return err
}

func (w *world) addMember(ctx context.Context, name string) (err error) {
	m := &member{name: name}
	var linked []string
	for _, s := range w.databases {
		l, err := openLink(s.Addr())
		if err != nil {
			return err
		}
		w.atEnd(l.Close)
		m.mysqlLinks, linked = append(m.mysqlLinks, l), append(linked, l.addr)
	}
	if m.indexLink, err = openLink(w.openTap(m)); err != nil {
		return err
	}
	w.atEnd(m.indexLink.Close)
	if m.command, err = w.configure(name, linked, m.indexLink.addr); err != nil {
		return err
	}
	if m.command.Stderr, err = w.createLog(name); err != nil {
		return err
	}
	w.members = append(w.members, m)
	w.atEnd(m.Close)
	return m.start(ctx)
}

func (w *world) configure(name string, mysqlAddrs []string, engineAddr string) (product.Command, error) {
	servers := `url: "mysql://` + mysqlAddrs[0] + `/shop"`
	if len(mysqlAddrs) > 1 {
		var entries []string
		for i, addr := range mysqlAddrs {
			entries = append(entries, fmt.Sprintf(`%s: "mysql://%s/shop"`, w.databases[i].name, addr))
		}
		servers = "servers: {" + strings.Join(entries, ", ") + "}"
	}
	config := fmt.Sprintf(`name: %[1]s
mysql: {%[2]s, username: search, password: search, time_zone: UTC}
elasticsearch: {url: "http://%[3]s", request_timeout: 15s}
http: {listen: "off"}
lease: %[4]s
rebuild: {keep_previous: 10s}
indexes:
`, w.name, servers, engineAddr, lease)
	for _, x := range w.indexes {
		config += fmt.Sprintf("  %s: %s\n", x.alias, x.definition())
	}
	if w.kafka {
		broker := w.broker.Addr()
		if w.kafkaLink != nil {
			broker = w.kafkaLink.addr
		}
		config += fmt.Sprintf("kafka: {brokers: [%q], session_timeout: %s}\n", broker, w.sessionTimeout())
	}
	command := product.Command{Binary: w.binary, Dir: filepath.Join(w.dir, name)}
	if err := os.Mkdir(command.Dir, 0o700); err != nil {
		return command, err
	}
	return command, os.WriteFile(filepath.Join(command.Dir, "tidemark.yaml"), []byte(config), 0o600)
}
