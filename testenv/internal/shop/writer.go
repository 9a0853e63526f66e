package shop

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// Writer changes a loaded catalogue at random. It runs one transaction at a time,
// so a seed always gives the same sequence of them.
type Writer struct {
	db *sql.DB
	generator
	changes                  []func() string
	lastProduct, lastVariant int
	commits                  atomic.Int64
}

// Writer returns the catalogue's writer. There must be only one.
func (c Catalogue) Writer(db *sql.DB) *Writer {
	w := &Writer{
		db: db, generator: generator{rand.New(rand.NewPCG(c.Seed, 1))},
		lastProduct: c.Products, lastVariant: c.Products * maxVariants,
	}
	w.changes = w.productChanges()
	if c.Joined {
		w.changes = append(w.changes, w.joinedChanges()...)
	}
	return w
}

// Commits counts the transactions committed so far.
func (w *Writer) Commits() int { return int(w.commits.Load()) }

// Step runs one transaction of up to four statements, and now and then rolls it back.
func (w *Writer) Step(ctx context.Context) error {
	tx, err := w.db.BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("shop writer: %w", err)
	}
	for range w.id(4) {
		statement := w.changes[w.IntN(len(w.changes))]()
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return errors.Join(fmt.Errorf("shop writer: %s: %w", statement, err), tx.Rollback())
		}
	}
	if w.IntN(20) == 0 {
		return tx.Rollback()
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("shop writer: %w", err)
	}
	w.commits.Add(1)
	return nil
}

// Start runs up to perSecond transactions a second in the background. Once stop has
// returned no commit is in doubt; it gives the error that ended the writer, if any.
func (w *Writer) Start(ctx context.Context, perSecond int) (stop func() error) {
	stopping, result := make(chan struct{}), make(chan error, 1)
	go func() {
		defer close(result)
		ticker := time.NewTicker(time.Second / time.Duration(perSecond))
		defer ticker.Stop()
		for {
			select {
			case <-stopping:
				return
			case <-ticker.C:
			}
			if err := w.Step(ctx); err != nil {
				result <- err
				return
			}
		}
	}()
	return sync.OnceValue(func() error {
		close(stopping)
		return <-result
	})
}

// anyProduct favours a few hot rows, so that changes to one key meet each other.
func (w *Writer) anyProduct() int {
	if w.IntN(4) == 0 {
		return w.id(min(20, w.lastProduct))
	}
	return w.id(w.lastProduct)
}

func (w *Writer) newProduct() int {
	w.lastProduct++
	return w.lastProduct
}

// anyBrand is SQL for a brand that still exists, or NULL.
func (w *Writer) anyBrand() string {
	return fmt.Sprintf("(SELECT id FROM brands WHERE id = %d)", w.id(brandCount))
}

func (w *Writer) productChanges() []func() string {
	update := func(assignments string) string {
		return fmt.Sprintf("UPDATE products SET %s WHERE id = %d", assignments, w.anyProduct())
	}
	return []func() string{
		func() string { return update("price = " + w.price()) },
		func() string { return update("title = '" + w.title() + "', status = '" + w.pick(statuses) + "'") },
		func() string { return update("brand_id = " + w.anyBrand()) },
		// These two hide from a scan by updated_at: the first stays put, the second may jump behind it.
		func() string { return update("stock = stock + 1, updated_at = updated_at") },
		func() string { return update("updated_at = " + w.pastTime()) },
		func() string { return update(fmt.Sprintf("id = %d", w.newProduct())) },
		func() string {
			first := w.anyProduct()
			return fmt.Sprintf("UPDATE products SET stock = stock + 5 WHERE id BETWEEN %d AND %d", first, first+9)
		},
		func() string { return insertProducts + w.product(w.newProduct(), w.anyBrand(), "NOW()") },
		// Brings a deleted id back, or else changes the row.
		func() string {
			return insertProducts + w.product(w.anyProduct(), w.anyBrand(), "NOW()") + " ON DUPLICATE KEY UPDATE stock = stock - 1"
		},
		func() string { return fmt.Sprintf("DELETE FROM products WHERE id = %d", w.anyProduct()) },
	}
}

// joinedChanges find parents with a SELECT or a join, so that one which was deleted
// makes the statement do nothing rather than fail.
func (w *Writer) joinedChanges() []func() string {
	return []func() string{
		func() string {
			w.lastVariant++
			return fmt.Sprintf("INSERT INTO variants (id, product_id, position, size, stock) SELECT %d, id, %d, '%s', 1 FROM products WHERE id = %d",
				w.lastVariant, w.IntN(maxVariants), w.pick(sizes), w.anyProduct())
		},
		func() string {
			return fmt.Sprintf("UPDATE variants SET stock = stock + 1, position = %d WHERE id = %d", w.IntN(maxVariants), w.id(w.lastVariant))
		},
		func() string {
			return fmt.Sprintf("UPDATE variants v JOIN products p ON p.id = %d SET v.product_id = p.id WHERE v.id = %d", w.anyProduct(), w.id(w.lastVariant))
		},
		func() string { return fmt.Sprintf("DELETE FROM variants WHERE id = %d", w.id(w.lastVariant)) },
		func() string {
			return fmt.Sprintf("REPLACE INTO product_tags (product_id, tag_id) SELECT p.id, t.id FROM products p, tags t WHERE p.id = %d AND t.id = %d",
				w.anyProduct(), w.id(tagCount))
		},
		func() string {
			return fmt.Sprintf("DELETE FROM product_tags WHERE product_id = %d ORDER BY tag_id LIMIT 1", w.anyProduct())
		},
		w.lookupChange,
	}
}

// lookupChange touches a row that many products share. Deletes are rare, since each
// cascades widely, and the inserts bring deleted rows back.
func (w *Writer) lookupChange() string {
	name := w.title()
	switch n := w.IntN(40); {
	case n == 0:
		return fmt.Sprintf("DELETE FROM brands WHERE id = %d", w.id(brandCount))
	case n == 1:
		return fmt.Sprintf("DELETE FROM tags WHERE id = %d", w.id(tagCount))
	case n < 6:
		return fmt.Sprintf("UPDATE categories SET name = '%s' WHERE id = %d", name, w.id(categoryCount))
	case n < 16:
		return fmt.Sprintf("INSERT INTO tags (id, name) VALUES (%d, '%s') ON DUPLICATE KEY UPDATE name = '%[2]s'", w.id(tagCount), name)
	default:
		return fmt.Sprintf("INSERT INTO brands (id, name, country) VALUES (%d, '%s', 'NO') ON DUPLICATE KEY UPDATE name = '%[2]s'", w.id(brandCount), name)
	}
}
