//go:build bench && linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
)

const shardCount = 1024

// shardedIndex has the products' own ids, which do not name their shard. That is the slower kind.
var shardedIndex = indexKind{`{tables: 'products_\d+'}`, flatIndex.oracle}

// split copies the products into shards, once.
func (b *bench) split(ctx context.Context) error {
	var done bool
	const isDone = "SELECT EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'shards_complete')"
	if err := b.shop.db.QueryRowContext(ctx, isDone).Scan(&done); done || err != nil {
		return err
	}
	progress("splitting the products into %s tables", count(shardCount))
	session, err := b.shop.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	statements := []string{"SET sql_log_bin = 0"}
	for n := range shardCount {
		table := "products_" + strconv.Itoa(n)
		statements = append(statements, "DROP TABLE IF EXISTS "+table, "CREATE TABLE "+table+" LIKE products",
			fmt.Sprintf("INSERT INTO %s SELECT * FROM products WHERE id > %d AND id <= %d", table, n*b.Rows/shardCount, (n+1)*b.Rows/shardCount))
	}
	for _, statement := range append(statements, "CREATE TABLE shards_complete (id INT PRIMARY KEY)", "SET sql_log_bin = 1") {
		if _, err := session.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

// loadAndRestart is a first load, and then a start with nothing to do.
func (b *bench) loadAndRestart(kind indexKind) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		if err := b.split(ctx); err != nil {
			return sample{}, err
		}
		p := b.newPipeline(turn, b.shop, kind)
		p.byKey = true
		var before, after int
		if err := execute(ctx, b.admin, "FLUSH STATUS"); err != nil { // sets Max_used_connections to those that are open
			return sample{}, err
		}
		const most = "SHOW GLOBAL STATUS LIKE 'Max_used_connections'"
		if err := b.admin.QueryRowContext(ctx, most).Scan(new(string), &before); err != nil {
			return sample{}, err
		}
		s, err := p.load(ctx, turn, inProcess)
		if err != nil {
			return s, err
		}
		if err := b.admin.QueryRowContext(ctx, most).Scan(new(string), &after); err != nil {
			return s, err
		}
		restart, err := p.runOnce(ctx, turn, inProcess)
		if err != nil {
			return s, err
		}
		_, state, err := b.engine.Do(ctx, http.MethodGet, "/tidemark-"+p.name+"/_source/state", nil)
		s.Connections, s.RestartSeconds, s.StateBytes = after-before, restart.Seconds, len(state)
		s.Detail = fmt.Sprintf("%d connections; a restart takes %.1f s; the state has %d bytes", s.Connections, s.RestartSeconds, s.StateBytes)
		return s, err
	}
}
