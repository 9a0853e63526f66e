//go:build bench && linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/testenv/internal/oracle"
)

const sampleSize = 1000

// sampleIDs returns distinct ids from 1 to n, with both ends among them.
func (b *bench) sampleIDs(n int) []string {
	random := rand.New(rand.NewPCG(b.Seed, uint64(n)))
	ids := map[string]bool{"1": true, strconv.Itoa(n): true}
	for range sampleSize {
		ids[strconv.Itoa(1+random.IntN(n))] = true
	}
	return slices.Sorted(maps.Keys(ids))
}

// checkIndex requires that exactly the products 1 to documents are searchable. Its
// sample is of the products 1 to changed.
func (b *bench) checkIndex(ctx context.Context, d *dataset, kind indexKind, index string, documents, changed int) error {
	if b.FullVerify && !kind.embeds() {
		report, err := oracle.Compare(ctx, d.db, fmt.Sprintf("%s WHERE p.id <= %d", kind.oracle, documents), b.engine.Client, index)
		return errors.Join(err, report.Err())
	}
	if err := b.engine.requireCount(ctx, index, documents); err != nil {
		return err
	}
	ids := b.sampleIDs(changed)
	found, err := b.engine.Find(ctx, index, ids...)
	if err != nil {
		return err
	}
	if len(found) != len(ids) {
		return fmt.Errorf("%s has %d of %d sampled documents", index, len(found), len(ids))
	}
	return d.compare(ctx, kind, found)
}

// compare requires that each document, by its id, is what the oracle says.
func (d *dataset) compare(ctx context.Context, kind indexKind, documents map[string]json.RawMessage) error {
	if len(documents) == 0 {
		return errors.New("there is no document to compare with MySQL")
	}
	for id := range documents {
		if _, err := strconv.Atoi(id); err != nil {
			return fmt.Errorf("%q is not a product's id", id)
		}
	}
	rows, err := d.db.QueryContext(ctx, kind.oracle+" WHERE p.id IN ("+strings.Join(slices.Collect(maps.Keys(documents)), ",")+")")
	if err != nil {
		return err
	}
	defer rows.Close()
	compared := 0
	for ; rows.Next(); compared++ {
		var id string
		var want []byte
		if err := rows.Scan(&id, &want); err != nil {
			return err
		}
		if kind.embeds() {
			if documents[id], err = withoutVector(documents[id]); err != nil {
				return fmt.Errorf("document %s: %w", id, err)
			}
		}
		if difference, err := oracle.Diff(want, documents[id]); err != nil {
			return fmt.Errorf("document %s: %w", id, err)
		} else if difference != "" {
			return fmt.Errorf("document %s differs from MySQL: %s", id, difference)
		}
	}
	if rows.Err() == nil && compared != len(documents) {
		return fmt.Errorf("MySQL has rows for %d of %d documents", compared, len(documents))
	}
	return rows.Err()
}

// checkTopic requires a record for each product, and compares the start of each partition
// with MySQL, or all of it with -full-verify. decode gives no id for a record to pass over.
func (b *bench) checkTopic(ctx context.Context, turn *scope, d *dataset, topic string, decode func(record) (string, json.RawMessage, error)) error {
	client := b.broker.client(turn)
	ends, err := client.ends(ctx, topic)
	if err != nil {
		return err
	}
	seen, records := map[string]bool{}, int64(0)
	for partition, end := range ends {
		records += end
		if !b.FullVerify {
			end = min(end, int64(sampleSize/len(ends)))
		}
		for offset := int64(0); offset < end; {
			fetched, err := client.fetch(ctx, topic, partition, offset, 256<<10)
			if err != nil {
				return err
			}
			documents := map[string]json.RawMessage{}
			for _, r := range fetched {
				id, document, err := decode(r)
				if err != nil {
					return err
				}
				offset = r.offset + 1
				if id != "" {
					documents[id], seen[id] = document, true
				}
			}
			if len(documents) > 0 {
				if err := d.compare(ctx, flatIndex, documents); err != nil {
					return err
				}
			}
		}
	}
	if records < int64(d.rows) || len(seen) == 0 || b.FullVerify && len(seen) != d.rows {
		return fmt.Errorf("%s has %d records, and those read name %d products; want all %d", topic, records, len(seen), d.rows)
	}
	return nil
}
