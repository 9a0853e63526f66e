package shop

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// Catalogue describes a generated shop. The same description gives the same rows.
type Catalogue struct {
	// Products are numbered from 1, and were last changed in 2024.
	Products int
	Seed     uint64
	// Joined gives the products variants and tags, and makes a Writer change every table.
	Joined bool
	// Unlogged keeps the load out of the binlog, like data older than the oldest file.
	Unlogged bool
}

// Load creates the tables in db's default database and fills them.
func (c Catalogue) Load(ctx context.Context, db *sql.DB) (err error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return fmt.Errorf("load the shop: %w", err)
	}
	defer func() {
		// The connection goes back to a pool, where unlogged writes would ruin a test.
		_, resetErr := conn.ExecContext(context.WithoutCancel(ctx), "SET sql_log_bin = 1, foreign_key_checks = 1")
		err = errors.Join(err, resetErr, conn.Close())
	}()
	run := func(statements []string) error {
		for _, statement := range statements {
			if _, err := conn.ExecContext(ctx, statement); err != nil {
				return fmt.Errorf("load the shop: %.60s: %w", statement, err)
			}
		}
		return nil
	}
	g := generator{rand.New(rand.NewPCG(c.Seed, 0))}
	setUp := []string{fmt.Sprintf("SET time_zone = '+00:00', foreign_key_checks = 0, sql_log_bin = %t", !c.Unlogged)}
	if err := run(append(append(setUp, schema...), g.lookups()...)); err != nil {
		return err
	}
	const batch = 5000
	for first := 1; first <= c.Products; first += batch {
		if err := run(g.products(first, min(first+batch-1, c.Products), c.Joined)); err != nil {
			return err
		}
	}
	// With the statistics of empty tables, the oracle's subqueries scan them whole.
	return run([]string{"ANALYZE TABLE products, brands, categories, variants, tags, product_tags"})
}

func (g generator) lookups() []string {
	var brands, categories, tags []string
	for id := 1; id <= brandCount; id++ {
		brands = append(brands, fmt.Sprintf("(%d,'%s Works %d','%s',%s)", id, g.pick(adjectives), id, g.pick(countries), g.pastTime()))
	}
	for id := 1; id <= categoryCount; id++ {
		categories = append(categories, fmt.Sprintf("(%d,'%s goods %d',%s)", id, g.pick(materials), id, g.pastTime()))
	}
	for id := 1; id <= tagCount; id++ {
		tags = append(tags, fmt.Sprintf("(%d,'%s-%d',%s)", id, g.pick(labels), id, g.pastTime()))
	}
	return []string{
		"INSERT INTO brands VALUES " + strings.Join(brands, ","),
		"INSERT INTO categories VALUES " + strings.Join(categories, ","),
		"INSERT INTO tags VALUES " + strings.Join(tags, ","),
	}
}

func (g generator) products(first, last int, joined bool) []string {
	var products, variants, links []string
	for id := first; id <= last; id++ {
		brand, updatedAt := strconv.Itoa(g.id(brandCount)), g.pastTime()
		if g.IntN(20) == 0 {
			brand = "NULL"
		}
		products = append(products, g.product(id, brand, updatedAt))
		if !joined {
			continue
		}
		for i := range g.IntN(maxVariants + 1) {
			variants = append(variants, g.variant(id*maxVariants-i, id, updatedAt))
		}
		firstTag := g.IntN(tagCount)
		for i := range g.IntN(4) {
			links = append(links, fmt.Sprintf("(%d,%d,%s)", id, 1+(firstTag+7*i)%tagCount, updatedAt))
		}
	}
	statements := []string{insertProducts + strings.Join(products, ",")}
	if len(variants) > 0 {
		statements = append(statements, insertVariants+strings.Join(variants, ","))
	}
	if len(links) > 0 {
		statements = append(statements, insertLinks+strings.Join(links, ","))
	}
	return statements
}
