//go:build bench && linux

package main

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/testenv/bench/internal/report"
	"github.com/tidemark/tidemark/testenv/internal/shop"
)

// layout is which tables a dataset fills. It is part of a kept database's name.
type layout string

const (
	flatTable layout = "flat"
	// largeTable is flat too, but never the one that writers change.
	largeTable layout = "large"
	// embeddedTable is flat too, and its titles change.
	embeddedTable layout = "embedded"
	joinedTables  layout = "joined"
	shardedTables layout = "sharded"
	// readerTable is flat too, and has a table beside it that no index follows.
	readerTable layout = "reader"
	// catalogue takes the place of the shop at large sizes.
	catalogue layout = "catalogue"
)

// dataset is a shop in a database of its own. Writers change only stock, price and title, and
// leave updated_at alone, so a kept one scans as it did when it was new.
type dataset struct {
	rows   int
	layout layout
	// application, if set, takes the place of the shop. Its writes delete rows, so it is never kept.
	application *application
	// These are set once a trial needs the dataset.
	name string
	db   *sql.DB
}

// indexKind is an index's definition with the query that says what it must hold.
type indexKind struct{ definition, oracle string }

var (
	flatIndex      = indexKind{shop.FlatIndex, shop.FlatOracle}
	joinedIndex    = indexKind{shop.JoinedIndex, shop.JoinedOracle}
	statementIndex = indexKind{shop.StatementIndex, shop.JoinedOracle}
)

// prepare loads the tables that the trials need, and warms all three servers with a first load.
// Servers that kept the flat table from an earlier run are warm already.
func (b *bench) prepare(ctx context.Context, trials []trial) error {
	needed := []*dataset{b.shop}
	for _, t := range trials {
		needed = append(needed, t.data)
	}
	var empty []*dataset
	for _, d := range needed {
		if d.db != nil {
			continue
		}
		if kept, err := b.openDataset(ctx, d); err != nil {
			return err
		} else if !kept {
			empty = append(empty, d)
		}
	}
	group, filling := errgroup.WithContext(ctx)
	for _, d := range empty {
		progress("loading %s rows into %s", report.Count(d.rows), d.name)
		group.Go(func() error { return b.fill(filling, d) })
	}
	if err := group.Wait(); err != nil || !slices.Contains(empty, b.shop) {
		return err
	}
	progress("warming the servers")
	_, err := b.turn(ctx, b.loadToStand(&b.flat, throughKafka))
	return err
}

// openDataset names the database, and says whether an earlier run left it whole.
func (b *bench) openDataset(ctx context.Context, d *dataset) (kept bool, err error) {
	if b.keep && d.application == nil {
		d.name = fmt.Sprintf("bench_%s_%d_seed%d", d.layout, d.rows, b.Seed)
		const isComplete = "SELECT EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = ? AND table_name = 'complete')"
		if err := b.admin.QueryRowContext(ctx, isComplete, d.name).Scan(&kept); err != nil {
			return false, err
		}
	} else {
		d.name = strings.ReplaceAll(b.newName(), "-", "_")
		if b.attached {
			b.atEnd(func(ctx context.Context) error { return execute(ctx, b.admin, "DROP DATABASE IF EXISTS "+d.name) })
		}
	}
	d.db, err = b.connect(d.name)
	return kept, err
}

func (b *bench) fill(ctx context.Context, d *dataset) error {
	if err := execute(ctx, b.admin, "DROP DATABASE IF EXISTS "+d.name, "CREATE DATABASE "+d.name); err != nil {
		return err
	}
	if d.application != nil {
		return b.fillApplication(ctx, d)
	}
	if d.layout == catalogue {
		if err := b.fillCatalogue(ctx, d); err != nil {
			return err
		}
	} else if err := (shop.Catalogue{Products: d.rows, Seed: b.Seed, Joined: d.layout == joinedTables, Unlogged: true}).Load(ctx, d.db); err != nil {
		return err
	}
	if d.layout == shardedTables {
		if err := d.split(ctx); err != nil {
			return err
		}
	}
	return execute(ctx, d.db, "CREATE TABLE complete (id INT PRIMARY KEY)")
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
