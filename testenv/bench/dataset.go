//go:build bench && linux

package main

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/testenv/internal/shop"
)

const warmUpRows = 50_000

// dataset is a shop in a database of its own. Writers change only the column stock, and
// leave updated_at alone, so a kept one scans as it did when it was new.
type dataset struct {
	name string
	rows int
	db   *sql.DB
}

// indexKind is an index's definition with the query that says what it must hold.
type indexKind struct{ definition, oracle string }

var (
	flatIndex      = indexKind{shop.FlatIndex, shop.FlatOracle}
	joinedIndex    = indexKind{shop.JoinedIndex, shop.JoinedOracle}
	statementIndex = indexKind{shop.StatementIndex, shop.JoinedOracle}
)

// prepare loads the tables, and warms all three servers with a small load.
func (b *bench) prepare(ctx context.Context, joined bool) (err error) {
	if b.shop, err = b.loadDataset(ctx, b.Rows, joined); err != nil {
		return err
	}
	if b.small = b.shop; b.Rows > warmUpRows {
		if b.small, err = b.loadDataset(ctx, warmUpRows, false); err != nil {
			return err
		}
	}
	// Without GTIDs a first load starts by reading the current file, whatever filled it.
	if err := execute(ctx, b.admin, "FLUSH BINARY LOGS"); err != nil {
		return err
	}
	progress("warming the servers")
	_, err = b.turn(ctx, trial{run: func(ctx context.Context, turn *scope) (sample, error) {
		return b.newPipeline(turn, b.small, flatIndex).load(ctx, turn, throughKafka)
	}})
	return err
}

func (b *bench) loadDataset(ctx context.Context, rows int, joined bool) (*dataset, error) {
	d := &dataset{rows: rows}
	kept := false
	if b.keep {
		// Joined tables serve the flat scenarios too.
		name := fmt.Sprintf("bench_%d_seed%d", rows, b.Seed)
		var withJoins, without bool
		const isComplete = "EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = ? AND table_name = 'complete')"
		if err := b.admin.QueryRowContext(ctx, "SELECT "+isComplete+", "+isComplete, name+"_joined", name).Scan(&withJoins, &without); err != nil {
			return nil, err
		}
		if d.name, kept = name, without; joined || withJoins {
			d.name, kept = name+"_joined", withJoins
		}
	} else {
		d.name = strings.ReplaceAll(b.newName(), "-", "_")
		b.atEnd(func(ctx context.Context) error { return execute(ctx, b.admin, "DROP DATABASE IF EXISTS "+d.name) })
	}
	var err error
	if d.db, err = b.connect(d.name); err != nil || kept {
		return d, err
	}
	progress("loading %s products into %s", count(rows), d.name)
	if err := execute(ctx, b.admin, "DROP DATABASE IF EXISTS "+d.name, "CREATE DATABASE "+d.name); err != nil {
		return nil, err
	}
	if err := (shop.Catalogue{Products: rows, Seed: b.Seed, Joined: joined, Unlogged: true}).Load(ctx, d.db); err != nil {
		return nil, err
	}
	return d, execute(ctx, d.db, "CREATE TABLE complete (id INT PRIMARY KEY)")
}

// update changes the products first to last in one transaction.
func (d *dataset) update(ctx context.Context, first, last int) error {
	result, err := d.db.ExecContext(ctx,
		fmt.Sprintf("UPDATE products SET stock = stock + 1, updated_at = updated_at WHERE id BETWEEN %d AND %d", first, last))
	if err != nil {
		return err
	}
	changed, err := result.RowsAffected()
	if err == nil && changed != int64(last-first+1) {
		err = fmt.Errorf("an update of the products %d to %d changed %d rows; drop the database %s", first, last, changed, d.name)
	}
	return err
}

func execute(ctx context.Context, db *sql.DB, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}
