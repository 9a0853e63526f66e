//go:build bench && linux

package main

import (
	"context"
	"fmt"
	"strconv"
)

const shardCount = 1024

// shardedIndex has the products' own ids, which do not name their shard. That is the slower kind.
var shardedIndex = indexKind{`{tables: 'products_\d+'}`, flatIndex.oracle}

// split copies the products into shards. The oracle goes on reading the whole table.
func (d *dataset) split(ctx context.Context) error {
	session, err := d.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	statements := []string{"SET sql_log_bin = 0"}
	for n := range shardCount {
		table := "products_" + strconv.Itoa(n)
		statements = append(statements, "CREATE TABLE "+table+" LIKE products",
			fmt.Sprintf("INSERT INTO %s SELECT * FROM products WHERE id > %d AND id <= %d", table, n*d.rows/shardCount, (n+1)*d.rows/shardCount))
	}
	for _, statement := range append(statements, "SET sql_log_bin = 1") {
		if _, err := session.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}
