package main

import (
	"cmp"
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

// scene is a change in MySQL and the search that shows it. Nothing generated has
// the words searched for, so the hits are known and the demo checks itself.
type scene struct {
	title, statements string
	field, word       string
	hits              int
}

var scenes = []scene{
	{"Give three products a new title, brand and category", `INSERT INTO brands (id, name, country) VALUES (900, 'Tula', 'PT');
INSERT INTO categories (id, name) VALUES (900, 'Tea');
UPDATE products SET title = CONCAT('Brass Samovar no. ', id), brand_id = 900, category_id = 900 WHERE id IN (1, 2, 3)`, "title", "samovar", 3},
	{"Rename the brand", "UPDATE brands SET name = 'Teahouse' WHERE id = 900", "brand.name", "teahouse", 3},
	{"Rename the category", "UPDATE categories SET name = 'Brewing' WHERE id = 900", "category.name", "brewing", 3},
	{"Add a variant", "INSERT INTO variants (id, product_id, position, size, stock) VALUES (0, 1, 9, 'Giant', 2)", "variants.size", "giant", 1},
	{"Move it to another product", "UPDATE variants SET product_id = 2 WHERE id = 0", "variants.size", "giant", 1},
	{"Tag two products", `INSERT INTO tags (id, name) VALUES (900, 'heirloom');
INSERT INTO product_tags (product_id, tag_id) VALUES (2, 900), (3, 900)`, "tags.name", "heirloom", 2},
	{"Delete the tag: its links go by a cascade, which the binlog does not show", "DELETE FROM tags WHERE id = 900", "tags.name", "heirloom", 0},
	{"Delete a product, and the brand of the others", `DELETE FROM products WHERE id = 1;
DELETE FROM brands WHERE id = 900`, "title", "samovar", 2},
}

func (s *stage) tour(ctx context.Context, products int) error {
	heading("Generating a catalogue of %d products, with brands, categories, variants and tags", products)
	catalogue := shop.Catalogue{Products: products, Seed: 1, Joined: true}
	if err := catalogue.Load(ctx, s.db); err != nil {
		return err
	}

	heading("Syncing it")
	if err := s.startTidemark("indexes:\n  products: " + shop.JoinedIndex + "\n"); err != nil {
		return err
	}
	if err := s.wait(ctx); err != nil {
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
	report, err := oracle.Compare(ctx, s.db, shop.JoinedOracle, s.engine, "products")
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
	if err := s.execute(ctx, scene.statements); err != nil {
		return err
	}
	if err := s.wait(ctx); err != nil {
		return err
	}
	return s.showSearch(ctx, scene)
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

func (s *stage) showSearch(ctx context.Context, scene scene) error {
	total, err := s.engine.Count(ctx, "products")
	if err != nil {
		return err
	}
	hits, err := s.engine.Search(ctx, "products", fmt.Sprintf(`{"query":{"match":{%q:%q}},"sort":["id"]}`, scene.field, scene.word))
	if err != nil {
		return err
	}
	fmt.Printf("Search for %s:%s finds %d of %d products\n", scene.field, scene.word, len(hits), total)
	for _, hit := range hits {
		var found document
		if err := json.Unmarshal(hit.Source, &found); err != nil {
			return err
		}
		fmt.Printf("  #%s %s\n", hit.ID, found)
	}
	if len(hits) != scene.hits {
		return fmt.Errorf("the search found %d products, want %d", len(hits), scene.hits)
	}
	return nil
}

// document is the part of a product that the tour shows.
type document struct {
	Title           string
	Brand, Category struct{ Name string }
	Variants        []struct{ Size string }
	Tags            []struct{ Name string }
}

func (d document) String() string {
	var sizes, tags []string
	for _, variant := range d.Variants {
		sizes = append(sizes, variant.Size)
	}
	for _, tag := range d.Tags {
		tags = append(tags, tag.Name)
	}
	return fmt.Sprintf("%s | brand %s | category %s | sizes %v | tags %v", d.Title, cmp.Or(d.Brand.Name, "none"), d.Category.Name, sizes, tags)
}
