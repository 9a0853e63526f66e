// Package oracle compares an index with what MySQL says it should hold.
//
// An oracle is one SELECT that returns each document's id and its JSON. MySQL
// builds that JSON itself, so it shares no code, and no bug, with the product.
// A third column is the document's routing. Without one, it must have none.
package oracle

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/testenv/internal/search"
)

const (
	batchSize  = 2000
	maxSamples = 10
)

// Report counts the differences between an index and its oracle.
type Report struct {
	// Rows is the number of documents that the oracle expects.
	Rows                     int
	Missing, Stale, Orphaned int
	// Samples describes the first few differences.
	Samples []string
}

// Err is nil if the index equals the oracle.
func (r Report) Err() error {
	if r.Missing+r.Stale+r.Orphaned == 0 {
		return nil
	}
	return fmt.Errorf("against %d rows, %d documents are missing, %d stale and %d orphaned:\n  %s",
		r.Rows, r.Missing, r.Stale, r.Orphaned, strings.Join(r.Samples, "\n  "))
}

// Compare streams the oracle's rows past the index, in both directions, holding
// only ids and one batch of documents. Neither side may change meanwhile.
func Compare(ctx context.Context, db *sql.DB, query string, engine search.Client, index string) (Report, error) {
	return CompareAll(ctx, []Query{{db, query}}, engine, index)
}

// Query is an oracle of some of an index's documents.
type Query struct {
	DB  *sql.DB
	SQL string
}

// CompareAll is Compare for an index whose rows are in several places.
func CompareAll(ctx context.Context, queries []Query, engine search.Client, index string) (Report, error) {
	c := comparison{engine: engine, index: index, expected: map[string]struct{}{}}
	for _, q := range queries {
		if err := c.checkRows(ctx, q.DB, q.SQL); err != nil {
			return Report{}, fmt.Errorf("compare %s with its oracle: %w", index, err)
		}
	}
	err := engine.EachID(ctx, index, func(id string) {
		if _, ok := c.expected[id]; !ok {
			c.note(&c.report.Orphaned, id, "orphaned")
		}
	})
	return c.report, err
}

type comparison struct {
	engine   search.Client
	index    string
	expected map[string]struct{}
	report   Report

	// The batch that is yet to be looked up.
	ids, routings []string
	documents     [][]byte
}

func (c *comparison) checkRows(ctx context.Context, db *sql.DB, query string) (err error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	// Oracles format TIMESTAMPs as UTC, and order arrays with GROUP_CONCAT, which truncates by default.
	if _, err := conn.ExecContext(ctx, "SET time_zone = '+00:00', group_concat_max_len = 1 << 30"); err != nil {
		return err
	}
	rows, err := conn.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	for rows.Next() {
		var id string
		var document []byte
		var routing sql.NullString
		if err := rows.Scan([]any{&id, &document, &routing}[:min(len(columns), 3)]...); err != nil {
			return err
		}
		if _, twice := c.expected[id]; twice {
			return fmt.Errorf("the oracle returns the id %q twice", id)
		}
		c.expected[id] = struct{}{}
		c.ids, c.routings, c.documents = append(c.ids, id), append(c.routings, routing.String), append(c.documents, document)
		if len(c.ids) == batchSize {
			if err := c.checkBatch(ctx); err != nil {
				return err
			}
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	return c.checkBatch(ctx)
}

func (c *comparison) checkBatch(ctx context.Context) error {
	if len(c.ids) == 0 {
		return nil
	}
	copies, err := c.engine.Copies(ctx, c.index, c.ids...)
	if err != nil {
		return err
	}
	for i, id := range c.ids {
		hits := copies[id]
		switch {
		case len(hits) == 0:
			c.note(&c.report.Missing, id, "missing")
			continue
		case len(hits) > 1:
			c.note(&c.report.Stale, id, fmt.Sprintf("there twice, with the routings %q and %q", hits[0].Routing, hits[1].Routing))
			continue
		case hits[0].Routing != c.routings[i]:
			c.note(&c.report.Stale, id, fmt.Sprintf("the routing is %q, want %q", hits[0].Routing, c.routings[i]))
			continue
		}
		difference, err := Diff(c.documents[i], hits[0].Source)
		if err != nil {
			return fmt.Errorf("document %q: %w", id, err)
		}
		if difference != "" {
			c.note(&c.report.Stale, id, difference)
		}
	}
	c.report.Rows += len(c.ids)
	c.ids, c.routings, c.documents = c.ids[:0], c.routings[:0], c.documents[:0]
	return nil
}

func (c *comparison) note(count *int, id, what string) {
	*count++
	if len(c.report.Samples) < maxSamples {
		c.report.Samples = append(c.report.Samples, fmt.Sprintf("%q: %s", id, what))
	}
}
