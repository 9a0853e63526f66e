//go:build bench && linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/testenv/bench/internal/report"
)

// backlog is -rows updates at the end of the binlog, spread evenly over the products 1 to
// span. It is recorded once, and each contender starts from the position before it.
type backlog struct {
	span       int
	start      position
	checkpoint json.RawMessage
}

// position is a place in the binlog, spelt as Debezium stores it.
type position struct {
	File   string `json:"file"`
	Offset int64  `json:"pos"`
	GTIDs  string `json:"gtids,omitempty"`
}

func (b *bench) position(ctx context.Context) (p position, err error) {
	for _, query := range []string{"SHOW BINARY LOG STATUS", "SHOW MASTER STATUS"} { // 8.0 has only the second
		failed := b.admin.QueryRowContext(ctx, query).Scan(&p.File, &p.Offset, new(string), new(string), &p.GTIDs)
		if failed == nil {
			return p, nil
		}
		err = errors.Join(err, failed)
	}
	return p, err
}

func (b *bench) backlogOver(ctx context.Context, turn *scope, span int) (*backlog, error) {
	if b.backlog != nil && b.backlog.span == span {
		return b.backlog, nil
	}
	p, err := b.standing(ctx, &b.flat)
	if err != nil {
		return nil, err
	}
	log := &backlog{span: span}
	if log.checkpoint, err = p.sync(ctx, turn); err != nil {
		return nil, err
	}
	if log.start, err = b.position(ctx); err != nil {
		return nil, err
	}
	progress("recording %s updates to %s rows", report.Count(b.Rows), report.Count(span))
	group, writing := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for done := 0; done < b.Rows; {
		first := 1 + done%span
		size := min(b.TransactionRows, span-first+1, b.Rows-done)
		group.Go(func() error { return b.shop.update(writing, first, first+size-1) })
		done += size
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	b.backlog = log
	return log, nil
}

// catchUp replays a backlog into the full index. From the second turn on the index is
// right before it starts, so the check also requires that the documents were written again.
func (b *bench) catchUp(span int, way route) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		log, err := b.backlogOver(ctx, turn, span)
		if err != nil {
			return sample{}, err
		}
		p, ids := b.flat.standing, b.sampleIDs(span)
		_, rewindErr := p.rewind(ctx, log.checkpoint)
		oldStats, statsErr := b.engine.stats(ctx, p.name)
		oldVersions, err := b.engine.versions(ctx, p.name, ids)
		if err := errors.Join(rewindErr, statsErr, err); err != nil {
			return sample{}, err
		}
		s, err := p.runOnce(ctx, turn, way)
		if err != nil {
			return s, err
		}
		stats, statsErr := b.engine.stats(ctx, p.name)
		versions, err := b.engine.versions(ctx, p.name, ids)
		if err := errors.Join(statsErr, err); err != nil {
			return s, err
		}
		writes := stats.Indexing.Writes - oldStats.Indexing.Writes
		s.Detail = report.Count(writes) + " writes"
		if writes < span {
			return s, fmt.Errorf("the index took %d writes for %d changed rows", writes, span)
		}
		for i, id := range ids {
			if versions[i] <= oldVersions[i] {
				return s, fmt.Errorf("document %s was not written again", id)
			}
		}
		return s, p.check(ctx, turn, way, span)
	}
}

func (b *bench) backlogToKafka(ctx context.Context, turn *scope) (sample, error) {
	log, err := b.backlogOver(ctx, turn, b.Rows)
	if err != nil {
		return sample{}, err
	}
	p := b.flat.standing
	applied, err := p.rewind(ctx, log.checkpoint)
	if err != nil {
		return sample{}, err
	}
	// What this turn publishes never reaches the index.
	turn.atEnd(func(ctx context.Context) error { _, err := p.rewind(ctx, applied); return err })
	return p.load(ctx, turn, intoKafka)
}
