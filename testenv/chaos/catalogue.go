package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/oracle"
	"github.com/tidemark/tidemark/testenv/internal/shop"
)

const (
	minProducts = 1000
	hotCount    = 100
	// A transaction changes this many hot products, and their variants.
	hotPerTransaction = 20
	coldPerChange     = 3
	deletedWatched    = 50
)

// catalogue is the workload of the joined shop catalogue. It changes every table.
type catalogue struct {
	server *database
	dice
	// writing is held for a transaction, and for DDL.
	writing sync.Mutex

	// cold may still be written in this round, and spent may not.
	cold, spent                  []int
	lastProduct, lastVariant     int
	brands, categories, tags, at int // at numbers the transactions

	mu           sync.Mutex
	hot, deleted []int
}

func loadCatalogue(ctx context.Context, server *database, seed uint64, products int) (*catalogue, error) {
	if err := (shop.Catalogue{Products: products, Seed: seed, Joined: true}).Load(ctx, server.db()); err != nil {
		return nil, err
	}
	w := &catalogue{server: server, dice: dice{rand.New(rand.NewPCG(seed, 1))}, lastProduct: products}
	for id := 1; id <= products; id++ {
		w.spent = append(w.spent, id)
	}
	w.hot, w.spent = slices.Clone(w.spent[:hotCount]), w.spent[hotCount:]
	return w, server.db().QueryRowContext(ctx, `SELECT (SELECT MAX(id) FROM variants), (SELECT MAX(id) FROM brands),
		(SELECT MAX(id) FROM categories), (SELECT MAX(id) FROM tags)`).Scan(&w.lastVariant, &w.brands, &w.categories, &w.tags)
}

func (w *catalogue) definition() string {
	return w.server.only("{settings: {" + rareRefresh + "}, " + strings.TrimPrefix(shop.JoinedIndex, "{"))
}

func (w *catalogue) oracle() []oracle.Query {
	return []oracle.Query{{DB: w.server.db(), SQL: shop.JoinedOracle}}
}

// No product's id is used twice.
func (*catalogue) mayReturn(string) bool { return false }

func (w *catalogue) watched() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return texts(slices.Concat(w.hot, w.deleted))
}

func (w *catalogue) beginRound(time.Duration) {
	w.cold, w.spent = append(w.cold, w.spent...), nil
	w.Shuffle(len(w.cold), func(i, j int) { w.cold[i], w.cold[j] = w.cold[j], w.cold[i] })
}

func (w *catalogue) step(ctx context.Context) (int64, error) {
	w.writing.Lock()
	defer w.writing.Unlock()
	rows, _, err := w.server.attempt(ctx, w.transaction(), w.oneIn(25))
	return rows, err
}

// transaction may be rolled back or lost in a crash, so no statement counts on a row being there.
func (w *catalogue) transaction() []string {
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
func (w *catalogue) take(n int) []int {
	ids := slices.Clone(w.cold[:n])
	w.cold = w.cold[n:]
	return ids
}

func (w *catalogue) spend(n int) string {
	ids := w.take(n)
	w.spent = append(w.spent, ids...)
	return list(ids)
}

func (w *catalogue) changeProducts() string {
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
func (w *catalogue) changeChildren() string {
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
func (w *catalogue) replaceProduct() []string {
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
func (w *catalogue) changeSharedRow() string {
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
