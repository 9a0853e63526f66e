package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/oracle"
	"github.com/tidemark/tidemark/testenv/internal/shop"
)

// minProducts leaves room for the rows that the tour names.
const minProducts = 100

// scene is a change in MySQL and the search that shows it. No generated title has
// the word searched for, so the hits are known and the demo checks itself.
type scene struct {
	title, statement string
	hits             int
}

const searchWord = "samovar"

var scenes = []scene{
	{"Rename three products", "UPDATE products SET title = CONCAT('Brass Samovar no. ', id) WHERE id IN (1, 2, 3)", 3},
	{"Change a price", "UPDATE products SET price = 4.99 WHERE id = 2", 3},
	{"Add a product", `INSERT INTO products (id, sku, title, description, category_id, price, stock, status, attributes)
       VALUES (0, 'SKU-NEW', 'Travel Samovar', 'Tea for two.', 1, 59.00, 8, 'active', '{}')`, 4},
	{"Delete two", "DELETE FROM products WHERE id IN (1, 3)", 2},
}

func (s *stage) tour(ctx context.Context, products int) error {
	heading("Generating a catalogue of %d products", products)
	catalogue := shop.Catalogue{Products: products, Seed: 1}
	if err := catalogue.Load(ctx, s.db); err != nil {
		return err
	}

	heading("Syncing it")
	if err := s.startTidemark(); err != nil {
		return err
	}
	if err := s.wait(ctx); err != nil {
		return err
	}
	if err := s.showSearch(ctx, 0); err != nil {
		return err
	}
	for _, scene := range scenes {
		if err := s.play(ctx, scene); err != nil {
			return err
		}
	}

	const transactions = 500
	heading("Running %d random transactions, then comparing every document with MySQL", transactions)
	writer := catalogue.Writer(s.db)
	for range transactions {
		if err := writer.Step(ctx); err != nil {
			return err
		}
	}
	if err := s.wait(ctx); err != nil {
		return err
	}
	report, err := oracle.Compare(ctx, s.db, shop.FlatOracle, s.engine, "products")
	if err := errors.Join(err, report.Err()); err != nil {
		return err
	}
	fmt.Printf("All %d documents equal their rows.\n", report.Rows)

	status, err := s.cli.Succeed(ctx, "status")
	fmt.Printf("$ tidemark status\n%s", status.Stdout)
	return err
}

func (s *stage) play(ctx context.Context, scene scene) error {
	heading("%s", scene.title)
	fmt.Printf("mysql> %s;\n", scene.statement)
	if _, err := s.db.ExecContext(ctx, scene.statement); err != nil {
		return err
	}
	if err := s.wait(ctx); err != nil {
		return err
	}
	return s.showSearch(ctx, scene.hits)
}

func (s *stage) wait(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Without this, wait would sit out its timeout hoping for another leader.
	go func() {
		select {
		case <-s.tidemark.Exited():
			cancel()
		case <-ctx.Done():
		}
	}()
	began := time.Now()
	if _, err := s.cli.Succeed(ctx, "wait", "--timeout", "30m"); err != nil {
		return err
	}
	fmt.Printf("$ tidemark wait    # searchable after %s\n", time.Since(began).Round(10*time.Millisecond))
	return nil
}

func (s *stage) showSearch(ctx context.Context, want int) error {
	total, err := s.engine.Count(ctx, "products")
	if err != nil {
		return err
	}
	hits, err := s.engine.Search(ctx, "products", `{"query":{"match":{"title":"`+searchWord+`"}},"sort":["price"]}`)
	if err != nil {
		return err
	}
	fmt.Printf("Search for %q, cheapest first: %d of %d products\n", searchWord, len(hits), total)
	for _, hit := range hits {
		var found struct {
			Title string
			Price json.Number
		}
		if err := json.Unmarshal(hit.Source, &found); err != nil {
			return err
		}
		fmt.Printf("  #%-3s %-22s %7s\n", hit.ID, found.Title, found.Price)
	}
	if len(hits) != want {
		return fmt.Errorf("the search found %d products, want %d", len(hits), want)
	}
	return nil
}
