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

// readerRows is the size of the followed table, all of which each related transaction updates.
// The lanes merge the changes of so few rows, which leaves reading the binlog as the limit.
const readerRows = 100

// readerLog is a stretch of the binlog that is recorded once, and read in each turn.
type readerLog struct {
	b      *bench
	data   *dataset
	record func(context.Context, *dataset) error
	// p is nil until the stretch is recorded, and start is the checkpoint before it.
	p     *pipeline
	start json.RawMessage
}

// readerStages keeps the two apart, or the turns of one would read the other's stretch too.
func (b *bench) readerStages() [][]trial {
	data := &dataset{rows: readerRows, layout: readerTable}
	unrelated, related := &readerLog{b: b, data: data, record: b.recordUnrelated}, &readerLog{b: b, data: data, record: b.recordRelated}
	return [][]trial{{{"reader/unrelated", data, unrelated.turn}}, {{"reader/related", data, related.turn}}}
}

// recordUnrelated commits single updates to a table that no index follows. Many connections share each write to the disk.
func (b *bench) recordUnrelated(ctx context.Context, d *dataset) error {
	const connections = 64
	db, err := b.connect(d.name)
	if err != nil {
		return err
	}
	db.SetMaxIdleConns(connections)
	if err := b.unlogged(ctx, d, "CREATE TABLE IF NOT EXISTS sessions (id INT PRIMARY KEY, token CHAR(32) NOT NULL, hits INT NOT NULL)"); err != nil {
		return err
	}
	group, writing := errgroup.WithContext(ctx)
	for id := range connections {
		group.Go(func() error {
			hit := fmt.Sprintf("INSERT INTO sessions VALUES (%d, REPEAT('a', 32), 0) ON DUPLICATE KEY UPDATE hits = hits + 1", id)
			for n := id; n < b.LargeRows; n += connections {
				if err := execute(writing, db, hit); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return errors.Join(group.Wait(), db.Close())
}

func (b *bench) recordRelated(ctx context.Context, d *dataset) error {
	for done := 0; done < b.LargeRows; done += readerRows {
		if err := d.update(ctx, 1, min(readerRows, b.LargeRows-done)); err != nil {
			return err
		}
	}
	return nil
}

func (r *readerLog) prepare(ctx context.Context, turn *scope) (err error) {
	p := r.b.newPipeline(&r.b.scope, r.data, flatIndex)
	p.noAudit = true
	if _, err := p.load(ctx, turn, inProcess); err != nil {
		return err
	}
	if r.start, err = p.rewind(ctx, nil); err != nil {
		return err
	}
	progress("recording %s changes", report.Count(r.b.LargeRows))
	if err := r.record(ctx, r.data); err != nil {
		return err
	}
	r.p = p
	return r.data.update(ctx, 1, 1)
}

// turn requires the first document to be written again, which the last commit of the stretch changes.
func (r *readerLog) turn(ctx context.Context, turn *scope) (sample, error) {
	if r.p == nil {
		if err := r.prepare(ctx, turn); err != nil {
			return sample{}, err
		}
	}
	_, rewindErr := r.p.rewind(ctx, r.start)
	before, err := r.b.engine.versions(ctx, r.p.name, []string{"1"})
	if err := errors.Join(rewindErr, err); err != nil {
		return sample{}, err
	}
	s, err := r.p.runOnce(ctx, turn, inProcess)
	if err != nil {
		return s, err
	}
	s.Rows = r.b.LargeRows
	after, err := r.b.engine.versions(ctx, r.p.name, []string{"1"})
	if err != nil {
		return s, err
	}
	if after[0] <= before[0] {
		return s, errors.New("the last commit of the recorded binlog did not reach the index")
	}
	return s, r.p.check(ctx, turn, inProcess, readerRows)
}
