//go:build bench && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"

	"golang.org/x/sync/errgroup"
)

// The catalogue is a lean shop that MySQL can generate by the million. Every tenth item is of brand 1.
var catalogueTables = []string{
	`CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, edition INT NOT NULL)`,
	`CREATE TABLE items (id BIGINT PRIMARY KEY, brand_id INT NOT NULL, title VARCHAR(80) NOT NULL, price DECIMAL(8,2) NOT NULL, stock INT NOT NULL)`,
	`CREATE TABLE variants (item_id BIGINT, position INT, size VARCHAR(4) NOT NULL, stock INT NOT NULL, PRIMARY KEY (item_id, position))`,
	`CREATE TABLE numbers (n INT PRIMARY KEY)`,
	fmt.Sprintf(`INSERT INTO numbers WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < %d) SELECT n FROM s`, catalogueChunk),
	`INSERT INTO brands SELECT n, CONCAT('Brand ', n), 1 FROM numbers WHERE n <= 1001`,
}

// catalogueChunk is how many rows one statement generates.
const catalogueChunk = 100_000

// These are the columns of row n. Even items have two variants, and odd ones have one.
const (
	itemColumns = `n, IF(n % 10 = 0, 1, 2 + n DIV 10 % 1000),
		CONCAT_WS(' ', ELT(1 + n % 7, 'Alpine', 'Compact', 'Classic', 'Rugged', 'Nordic', 'Folding', 'Coastal'),
			ELT(1 + n % 5, 'oak', 'steel', 'linen', 'copper', 'canvas'), ELT(1 + n % 3, 'lantern', 'chair', 'flask'), n % 997),
		5 + n * 37 % 49500 / 100, n % 200`
	variantColumns = `(2 * n + 2) DIV 3, n % 3 = 0, ELT(1 + n % 4, 'S', 'M', 'L', 'XL'), n % 50`
)

var catalogueIndex = indexKind{
	definition: `{table: items, include: {
		brand: {table: brands, join: {id: brand_id}, columns: [name, edition]},
		variants: {table: variants, join: {item_id: id}, many: true, order_by: position, columns: [size, stock]}}}`,
	oracle: `SELECT p.id, JSON_OBJECT('id', p.id, 'brand_id', p.brand_id, 'title', p.title, 'price', p.price, 'stock', p.stock,
		'brand', (SELECT JSON_OBJECT('name', b.name, 'edition', b.edition) FROM brands b WHERE b.id = p.brand_id),
		'variants', JSON_EXTRACT(CONCAT('[', COALESCE((
			SELECT GROUP_CONCAT(JSON_OBJECT('size', v.size, 'stock', v.stock) ORDER BY v.position) FROM variants v WHERE v.item_id = p.id), ''), ']'), '$')
		) FROM items p`,
}

// unlogged runs statements in a session whose changes the binlog does not show.
func (b *bench) unlogged(ctx context.Context, d *dataset, statements ...string) error {
	db, err := b.connect(d.name)
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(1) // the settings are the session's
	settings := fmt.Sprintf("SET sql_log_bin = 0, transaction_isolation = 'READ-COMMITTED', cte_max_recursion_depth = %d", catalogueChunk)
	return errors.Join(execute(ctx, db, append([]string{settings}, statements...)...), db.Close())
}

// fillCatalogue inserts in the order of the keys, and sorts the index on brand_id once.
func (b *bench) fillCatalogue(ctx context.Context, d *dataset) error {
	inserts := func(table, columns string, rows int) (statements []string) {
		for done := 0; done < rows; done += catalogueChunk {
			statements = append(statements, fmt.Sprintf("INSERT INTO %s SELECT %s FROM (SELECT n + %d AS n FROM numbers WHERE n <= %d) s", table, columns, done, rows-done))
		}
		return statements
	}
	// An index that was kept of earlier tables does not follow these.
	if err := errors.Join(b.engine.DeleteIndexes(ctx, "*"+keptName(d)+"*"), b.unlogged(ctx, d, catalogueTables...)); err != nil {
		return err
	}
	group, filling := errgroup.WithContext(ctx)
	group.Go(func() error {
		return b.unlogged(filling, d, append(inserts("items", itemColumns, d.rows), "ALTER TABLE items ADD KEY (brand_id)")...)
	})
	group.Go(func() error { return b.unlogged(filling, d, inserts("variants", variantColumns, d.rows*3/2)...) })
	if err := group.Wait(); err != nil {
		return err
	}
	return b.unlogged(ctx, d, "DROP TABLE numbers", "ANALYZE TABLE brands, items, variants")
}

// catalogueSums has the query for the sum of each field. Every write to the catalogue adds or
// removes a document, or raises one of these, so no change can be lost unseen.
var catalogueSums = map[string]string{
	"id":             "SELECT SUM(id) FROM items",
	"stock":          "SELECT SUM(stock) FROM items",
	"variants.stock": "SELECT SUM(stock) FROM variants",
	"brand.edition":  "SELECT SUM(edition * (SELECT COUNT(*) FROM items WHERE brand_id = b.id)) FROM brands b",
}

// checkCatalogue compares the count, the sums over all documents, and a sample of whole ones.
func (b *bench) checkCatalogue(ctx context.Context, d *dataset, index string) error {
	if b.FullVerify {
		return b.checkIndex(ctx, d, catalogueIndex, index, math.MaxInt, d.rows)
	}
	var documents int
	if err := d.db.QueryRowContext(ctx, "SELECT COUNT(*) FROM items").Scan(&documents); err != nil {
		return err
	}
	errs := []error{b.checkIndex(ctx, d, catalogueIndex, index, documents, d.rows)}
	for field, query := range catalogueSums {
		var reply struct {
			Aggregations struct{ Total struct{ Value float64 } }
		}
		var want float64 // exact up to 2^53, which the ids of 130 million documents reach
		request := fmt.Appendf(nil, `{"size":0,"aggs":{"total":{"sum":{"field":%q}}}}`, field)
		searchErr := b.engine.call(ctx, http.MethodPost, "/"+index+"/_search?allow_partial_search_results=false", request, &reply)
		if err := errors.Join(searchErr, d.db.QueryRowContext(ctx, query).Scan(&want)); err != nil {
			return err
		}
		if got := reply.Aggregations.Total.Value; got != want {
			errs = append(errs, fmt.Errorf("the sum of %s is %.0f in %s, and %.0f in MySQL", field, got, index, want))
		}
	}
	return errors.Join(errs...)
}
