package chaos

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"
)

const (
	minProducts = 1000
	hotCount    = 100
	// A transaction changes this many hot products, and their variants.
	hotPerTransaction = 20
	coldPerChange     = 3
	deletedWatched    = 50
)

// writer changes every table of the shop. A later write to a document hides the loss
// of an earlier one, so it keeps two kinds of product. A few hot ones change all the
// time, which makes races. Cold ones change once between two quiet points at most, and
// every transaction has some, so a lost transaction stays lost until it is looked for.
type writer struct {
	db *sql.DB
	dice
	written *atomic.Int64
	// outages rises as MySQL goes down and again when it is back.
	outages atomic.Int64

	// cold may still be written in this round, and spent may not.
	cold, spent                  []int
	lastProduct, lastVariant     int
	brands, categories, tags, at int // at numbers the transactions

	mu           sync.Mutex
	hot, deleted []int
}

func newWriter(ctx context.Context, db *sql.DB, seed uint64, products int, written *atomic.Int64) (*writer, error) {
	w := &writer{db: db, dice: dice{rand.New(rand.NewPCG(seed, 1))}, written: written, lastProduct: products}
	for id := 1; id <= products; id++ {
		w.spent = append(w.spent, id)
	}
	w.hot, w.spent = slices.Clone(w.spent[:hotCount]), w.spent[hotCount:]
	return w, db.QueryRowContext(ctx, `SELECT (SELECT MAX(id) FROM variants), (SELECT MAX(id) FROM brands),
		(SELECT MAX(id) FROM categories), (SELECT MAX(id) FROM tags)`).Scan(&w.lastVariant, &w.brands, &w.categories, &w.tags)
}

// watched returns the ids that are likeliest to go wrong.
func (w *writer) watched() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return texts(slices.Concat(w.hot, w.deleted))
}

// write runs one round's transactions, until mended is closed and target rows have
// changed in all. When it returns no commit is in doubt.
func (w *writer) write(ctx context.Context, rowsPerSecond float64, target int64, mended <-chan struct{}) error {
	w.cold, w.spent = append(w.cold, w.spent...), nil
	w.Shuffle(len(w.cold), func(i, j int) { w.cold[i], w.cold[j] = w.cold[j], w.cold[i] })
	for {
		began, outages := time.Now(), w.outages.Load()
		rows, err := w.commit(ctx, w.transaction(), w.oneIn(25))
		w.written.Add(rows)
		pause := time.Duration(float64(rows)/rowsPerSecond*float64(time.Second)) - time.Since(began)
		if err != nil {
			const deadlock = 1213 // with DDL
			var refusal *mysql.MySQLError
			excused := outages%2 == 1 || outages != w.outages.Load() || errors.As(err, &refusal) && refusal.Number == deadlock
			if !excused {
				return fmt.Errorf("the writer: %w", err)
			}
			if err := w.awaitMySQL(ctx); err != nil {
				return err
			}
		}
		select {
		case <-mended:
			if w.written.Load() >= target {
				return nil
			}
			pause = 0
		default:
			if w.written.Load() >= target {
				pause *= 4 // a long fault must not use up the cold products
			}
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (w *writer) awaitMySQL(ctx context.Context) (err error) {
	for err == nil && w.outages.Load()%2 == 1 {
		err = sleep(ctx, 50*time.Millisecond)
	}
	return err
}

// commit returns the rows known to have changed, not counting cascades.
func (w *writer) commit(ctx context.Context, statements []string, rollBack bool) (rows int64, err error) {
	tx, err := w.db.BeginTx(ctx, nil)
	if err != nil {
		return 0, err
	}
	for _, statement := range statements {
		var changed int64
		result, err := tx.ExecContext(ctx, statement)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		if err != nil {
			return 0, errors.Join(fmt.Errorf("%.100s: %w", statement, err), tx.Rollback())
		}
		rows += changed
	}
	if rollBack {
		return 0, tx.Rollback()
	}
	if err := tx.Commit(); err != nil {
		return 0, err
	}
	return rows, nil
}

// transaction may be rolled back or lost in a crash, so no statement counts on a row being there.
func (w *writer) transaction() []string {
	w.at++
	hot := make([]int, hotPerTransaction)
	for i := range hot {
		hot[i] = w.hot[w.IntN(hotCount)]
	}
	statements := []string{
		"UPDATE products SET stock = stock + 1 WHERE id IN " + list(hot),
		"UPDATE variants SET stock = stock + 1 WHERE product_id IN " + list(hot),
	}
	if len(w.cold) > 4*coldPerChange {
		statements = append(statements, w.changeProducts(), w.changeChildren())
		if w.oneIn(3) {
			statements = append(statements, w.replaceProduct()...)
		}
	}
	if w.oneIn(50) {
		statements = append(statements, w.changeSharedRow())
	}
	w.Shuffle(len(statements), func(i, j int) { statements[i], statements[j] = statements[j], statements[i] })
	return statements
}

// take removes products from the cold ones for good, and spend until the next round.
func (w *writer) take(n int) []int {
	ids := slices.Clone(w.cold[:n])
	w.cold = w.cold[n:]
	return ids
}

func (w *writer) spend(n int) string {
	ids := w.take(n)
	w.spent = append(w.spent, ids...)
	return list(ids)
}

func (w *writer) changeProducts() string {
	assignments := []string{
		fmt.Sprintf("price = %d.%02d", 5+w.IntN(495), w.IntN(100)),
		fmt.Sprintf("brand_id = (SELECT id FROM brands WHERE id = %d)", 1+w.IntN(w.brands)),
		fmt.Sprintf("category_id = %d", 1+w.IntN(w.categories)),
		// These two hide from a scan by updated_at: the first stays put, the second may jump behind it.
		"updated_at = updated_at",
		fmt.Sprintf("updated_at = '2024-%02d-01 12:00:00'", 1+w.IntN(12)),
	}
	return "UPDATE products SET stock = stock + 1, " + assignments[w.IntN(len(assignments))] + " WHERE id IN " + w.spend(coldPerChange)
}

// changeChildren leaves the product's own row alone, so only the join leads to it.
func (w *writer) changeChildren() string {
	switch w.IntN(7) {
	case 0, 1:
		first := w.lastVariant
		w.lastVariant += coldPerChange
		return fmt.Sprintf(`INSERT INTO variants (id, product_id, position, size, stock)
			SELECT %d + ROW_NUMBER() OVER (ORDER BY id), id, %d, 'M', 0 FROM products WHERE id IN %s`, first, w.IntN(4), w.spend(coldPerChange))
	case 2:
		return "UPDATE variants SET stock = stock + 1, position = 3 - position WHERE product_id IN " + w.spend(coldPerChange)
	case 3:
		return "DELETE FROM variants WHERE product_id IN " + w.spend(coldPerChange)
	case 4:
		return "UPDATE variants v JOIN products p ON p.id IN " + w.spend(1) + " SET v.product_id = p.id, v.stock = v.stock + 1 WHERE v.product_id IN " + w.spend(1)
	case 5:
		return fmt.Sprintf("INSERT IGNORE INTO product_tags (product_id, tag_id) SELECT p.id, t.id FROM products p, tags t WHERE t.id = %d AND p.id IN %s",
			1+w.IntN(w.tags), w.spend(coldPerChange))
	default:
		return "DELETE FROM product_tags WHERE product_id IN " + w.spend(1)
	}
}

// replaceProduct ends one id, often a hot one, and begins another.
func (w *writer) replaceProduct() []string {
	w.lastProduct++
	old, fresh := w.take(1)[0], w.lastProduct
	w.spent = append(w.spent, fresh)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.oneIn(2) {
		slot := w.IntN(hotCount)
		old, w.hot[slot] = w.hot[slot], old
	}
	w.deleted = append(w.deleted[max(0, len(w.deleted)+1-deletedWatched):], old)
	if w.oneIn(3) {
		return []string{fmt.Sprintf("UPDATE products SET id = %d, stock = stock + 1 WHERE id = %d", fresh, old)}
	}
	return []string{
		fmt.Sprintf("DELETE FROM products WHERE id = %d", old),
		fmt.Sprintf(`INSERT INTO products (id, sku, title, description, category_id, price, stock, status, attributes)
			VALUES (%d, 'SKU-%08[1]d', 'New arrival', 'Just in.', %d, 9.95, 0, 'active', '{"grams":%d}')`, fresh, 1+w.IntN(w.categories), w.IntN(5000)),
	}
}

// changeSharedRow is rare, because it rewrites many documents and so can hide a loss.
func (w *writer) changeSharedRow() string {
	table, rows := "brands", w.brands
	switch n := w.IntN(20); {
	case n == 0:
		return fmt.Sprintf("DELETE FROM brands WHERE id = %d", 1+w.IntN(w.brands))
	case n < 3:
		table, rows = "categories", w.categories
	case n < 7:
		table, rows = "tags", w.tags
	}
	return fmt.Sprintf("UPDATE %s SET name = '%s%d' WHERE id = %d", table, namePrefix, w.at, 1+w.IntN(rows))
}

func texts(ids []int) []string {
	out := make([]string, len(ids))
	for i, id := range ids {
		out[i] = strconv.Itoa(id)
	}
	return out
}

func list(ids []int) string { return "(" + strings.Join(texts(ids), ",") + ")" }
