package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/oracle"
)

const (
	minOrders               = 500
	hotOrders               = 30
	hotPerStep, coldPerStep = 6, 4
	orderColumns            = " (id INT PRIMARY KEY, customer CHAR(1) NOT NULL, revision INT NOT NULL)"
	// spareShard comes and goes, beside the two shards that every server keeps.
	spareShard = "orders_2"
)

// customers are the routings. Some share a shard of the index, and some do not.
var customers = []string{"a", "b", "c", "d"}

type shard struct {
	server *database
	table  string
}

type order struct {
	id, revision int
	customer     string
	shard
	gone bool
}

// wanders is whether an order may move and change its customer. The rest show a return from deletion.
func wanders(id int) bool { return id%4 != 0 }

// statement can be run twice, so a transaction that a fault broke is simply repeated.
type statement struct {
	server *database
	sql    string
}

func (o *order) values() string { return fmt.Sprintf("(%d, '%s', %d)", o.id, o.customer, o.revision) }

func (o *order) save() statement {
	return statement{o.server, "REPLACE INTO " + o.table + " VALUES " + o.values()}
}

func (o *order) update() statement {
	return statement{o.server, fmt.Sprintf("UPDATE %s SET customer = '%s', revision = %d WHERE id = %d", o.table, o.customer, o.revision, o.id)}
}

func (o *order) remove() statement {
	return statement{o.server, fmt.Sprintf("DELETE FROM %s WHERE id = %d", o.table, o.id)}
}

// orders is the workload of a routed index with shards on every server.
type orders struct {
	// idsNameServer keeps each row on its server.
	idsNameServer bool
	// busiest is what watched returns.
	busiest atomic.Pointer[[]string]

	// mu is held for a whole step, and for a change of shards.
	mu sync.Mutex
	dice
	shards           []shard
	hot, cold, spent []*order
	lastID           int
	deleted          []string
}

func loadOrders(ctx context.Context, servers []*database, o options) (*orders, error) {
	w := &orders{idsNameServer: o.idsNameServer, dice: dice{rand.New(rand.NewPCG(o.seed, 3))}}
	for _, server := range servers {
		w.shards = append(w.shards, shard{server, "orders_0"}, shard{server, "orders_1"})
	}
	w.shards = append(w.shards, shard{servers[len(servers)-1], spareShard})
	for _, s := range w.shards {
		if err := w.create(ctx, s, o.orders/len(w.shards)); err != nil {
			return nil, err
		}
	}
	w.beginRound(0)
	w.hot, w.cold = slices.Clone(w.cold[:hotOrders]), w.cold[hotOrders:]
	w.noteBusiest()
	return w, nil
}

func (w *orders) definition() string {
	id := "{id}"
	if w.idsNameServer {
		id = "{_server}:{id}"
	}
	return `{tables: 'orders_\d+', id: "` + id + `", routing: customer, settings: {number_of_shards: 2, ` + rareRefresh + `}}`
}

func (w *orders) prefix(s shard) string {
	if w.idsNameServer {
		return s.server.name + ":"
	}
	return ""
}

func (w *orders) documentID(o *order) string { return w.prefix(o.shard) + strconv.Itoa(o.id) }

func (w *orders) oracle() (queries []oracle.Query) {
	for _, s := range w.shards {
		queries = append(queries, oracle.Query{DB: s.server.db(), SQL: fmt.Sprintf(
			"SELECT CONCAT('%s', id), JSON_OBJECT('id', id, 'customer', customer, 'revision', revision), customer FROM %s", w.prefix(s), s.table)})
	}
	return queries
}

func (w *orders) watched() []string { return *w.busiest.Load() }

func (w *orders) noteBusiest() {
	w.deleted = w.deleted[max(0, len(w.deleted)-hotOrders):]
	ids := slices.Clone(w.deleted)
	for _, o := range w.hot {
		ids = append(ids, w.documentID(o))
	}
	w.busiest.Store(&ids)
}

func (*orders) mayReturn(id string) bool {
	number, err := strconv.Atoi(id[strings.IndexByte(id, ':')+1:])
	return err == nil && wanders(number)
}

func (w *orders) beginRound(time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cold, w.spent = append(w.cold, w.spent...), nil
	w.Shuffle(len(w.cold), func(i, j int) { w.cold[i], w.cold[j] = w.cold[j], w.cold[i] })
}

func (w *orders) newOrder(s shard) *order {
	for w.lastID++; s.table == spareShard && !wanders(w.lastID); {
		w.lastID++
	}
	return &order{id: w.lastID, customer: customers[w.IntN(len(customers))], shard: s}
}

// destination picks a shard that the rows of from may move to now. It may be from.
func (w *orders) destination(from shard) shard {
	for {
		if to := w.shards[w.IntN(len(w.shards))]; to.server == from.server || !w.idsNameServer && !to.server.down() {
			return to
		}
	}
}

// step leaves out a server that is down, so the others' rows go on changing.
func (w *orders) step(ctx context.Context) (int64, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var first, second []statement
	change := func(o *order, end bool) *order {
		switch {
		case o.server.down():
		case end || o.gone:
			w.deleted = append(w.deleted, w.documentID(o))
			if !o.gone {
				first = append(first, o.remove())
			}
			o = w.newOrder(w.destination(o.shard))
			first = append(first, o.save())
		default:
			now, later := w.revise(o)
			first, second = append(first, now...), append(second, later...)
		}
		return o
	}
	for _, slot := range w.Perm(hotOrders)[:hotPerStep] {
		w.hot[slot] = change(w.hot[slot], w.oneIn(30))
	}
	taken := min(coldPerStep, len(w.cold))
	for _, o := range w.cold[:taken] {
		w.spent = append(w.spent, change(o, w.oneIn(6)))
	}
	w.cold = w.cold[taken:]
	w.noteBusiest()
	if err := commitAll(ctx, first); err != nil {
		return 0, err
	}
	if w.oneIn(10) { // long enough for Tidemark to see the moves half done
		if err := sleep(ctx, w.between(0, 300*time.Millisecond)); err != nil {
			return 0, err
		}
	}
	return int64(len(first) + len(second)), commitAll(ctx, second)
}

// revise changes an order, and may move it. The second half of a move can be left for a later transaction.
func (w *orders) revise(o *order) (now, later []statement) {
	o.revision++
	if wanders(o.id) && w.oneIn(3) {
		o.customer = customers[w.IntN(len(customers))]
	}
	now = []statement{o.update()}
	to := w.destination(o.shard)
	if !wanders(o.id) || to == o.shard || w.oneIn(2) {
		return now, nil
	}
	atOnce, leave := to.server == o.server && !w.oneIn(3), o.remove()
	o.shard = to
	move := []statement{o.save(), leave}
	if w.oneIn(2) {
		slices.Reverse(move)
	}
	if atOnce {
		return move, nil
	}
	return append(now, move[0]), move[1:]
}

// commitAll makes one transaction on each server.
func commitAll(ctx context.Context, statements []statement) error {
	for len(statements) > 0 {
		server := statements[0].server
		var own []string
		statements = slices.DeleteFunc(slices.Clone(statements), func(s statement) bool {
			if s.server == server {
				own = append(own, s.sql)
			}
			return s.server == server
		})
		for again := true; again; {
			var err error
			if _, again, err = server.attempt(ctx, own, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// toggleSpare drops the server's spare shard, or creates it. The caller keeps the server up.
func (w *orders) toggleSpare(ctx context.Context, server *database) (did string, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	spare := shard{server, spareShard}
	if at := slices.Index(w.shards, spare); at >= 0 {
		w.shards = slices.Delete(w.shards, at, at+1)
		return "dropped", w.drop(ctx, spare)
	}
	w.shards = append(w.shards, spare)
	return "created", w.create(ctx, spare, hotOrders)
}

// create may fill the table under another name, so that no row event tells of the shard's rows.
func (w *orders) create(ctx context.Context, s shard, count int) error {
	rows := make([]string, count)
	for i := range rows {
		o := w.newOrder(s)
		w.spent, rows[i] = append(w.spent, o), o.values()
	}
	table, rename := s.table, ""
	if w.oneIn(2) {
		table, rename = "incoming", "; RENAME TABLE incoming TO "+s.table
	}
	return s.server.define(ctx, "CREATE TABLE "+table+orderColumns+"; INSERT INTO "+table+" VALUES "+strings.Join(rows, ",")+rename)
}

// drop first copies half of the rows to another shard, so that two hold them until the table goes.
func (w *orders) drop(ctx context.Context, s shard) error {
	var copies []statement
	for _, o := range slices.Concat(w.hot, w.cold, w.spent) {
		if o.shard != s || o.gone {
			continue
		}
		o.gone = w.oneIn(2)
		if !o.gone {
			o.table, o.revision = "orders_0", o.revision+1
			copies = append(copies, o.save())
		}
	}
	if err := commitAll(ctx, copies); err != nil {
		return err
	}
	if err := sleep(ctx, w.between(0, time.Second/2)); err != nil {
		return err
	}
	return s.server.define(ctx, "DROP TABLE "+s.table)
}
