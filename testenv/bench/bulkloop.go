//go:build bench && linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math/big"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	loopWriters = 4
	loopBatch   = 2000
)

// bulkLoop is Debezium's sink: it writes each change event to an index like Tidemark's as
// soon as it can. It commits no offsets, and its CPU and memory are not counted as Debezium's.
type bulkLoop struct {
	source  *connector
	engine  engine
	index   string
	written atomic.Int64
	// running ends with the loop, and its cause says why.
	running context.Context
}

func (b *bench) startBulkLoop(ctx context.Context, turn *scope, source *connector) (*bulkLoop, error) {
	model, err := b.standing(ctx, &b.flat)
	if err != nil {
		return nil, err
	}
	plan, err := b.engine.blueprintOf(ctx, model.name)
	if err != nil {
		return nil, err
	}
	l := &bulkLoop{source: source, engine: b.engine}
	if l.index, err = b.newIndex(ctx, turn, plan); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	l.running = ctx
	// An id keeps to one writer, so its events stay in order.
	queues := make([]chan record, loopWriters)
	for i := range queues {
		queues[i] = make(chan record, 2*loopBatch)
		group.Go(func() error { return l.write(ctx, queues[i]) })
	}
	group.Go(func() error { return l.read(ctx, queues) })
	turn.atEnd(func(context.Context) error {
		cancel()
		if err := group.Wait(); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	})
	return l, nil
}

func (l *bulkLoop) read(ctx context.Context, queues []chan record) error {
	for offset := int64(0); ; {
		records, err := l.source.kafka.fetch(ctx, l.source.topic, 0, offset, 1<<20)
		if err != nil {
			return err
		}
		for _, r := range records {
			select {
			case queues[crc32.ChecksumIEEE(r.key)%loopWriters] <- r:
				offset = r.offset + 1
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

func (l *bulkLoop) write(ctx context.Context, queue chan record) error {
	for {
		var batch []record
		select {
		case r := <-queue:
			batch = append(batch, r)
		case <-ctx.Done():
			return ctx.Err()
		}
		var body []byte
		for i := 0; i < len(batch); i++ {
			id, document, err := decodeChange(batch[i])
			if err != nil {
				return err
			}
			body = appendPut(body, id, batch[i].offset+1, document)
			if len(batch) < loopBatch && len(queue) > 0 {
				batch = append(batch, <-queue)
			}
		}
		if err := l.engine.bulk(ctx, l.index, body); err != nil {
			return err
		}
		l.written.Add(int64(len(batch)))
	}
}

func (l *bulkLoop) awaitSearchable(ctx context.Context, events int) error {
	err := l.source.await(ctx, func() (bool, error) { return l.written.Load() >= int64(events), context.Cause(l.running) })
	if err != nil {
		return err
	}
	return l.engine.refresh(ctx, l.index)
}

// decodeChange makes the document that Tidemark would of a product's change event. It parses
// only the new row, in which Debezium gives a DECIMAL as bytes and JSON as a string.
func decodeChange(r record) (id string, document json.RawMessage, err error) {
	var row struct {
		ID            int64
		SKU, Title    json.RawMessage
		Description   json.RawMessage
		Brand         json.RawMessage `json:"brand_id"`
		Category      json.RawMessage `json:"category_id"`
		Stock, Status json.RawMessage
		Updated       json.RawMessage `json:"updated_at"`
		Price         []byte
		Attributes    string
	}
	_, after, _ := bytes.Cut(r.value, []byte(`"after":`))
	if err := json.NewDecoder(bytes.NewReader(after)).Decode(&row); err != nil {
		return "", nil, fmt.Errorf("decode the change event %.200q: %w", r.value, err)
	}
	cents := new(big.Int).SetBytes(row.Price).Int64() // no price is negative
	return strconv.FormatInt(row.ID, 10), fmt.Appendf(make([]byte, 0, 640),
		`{"id":%d,"sku":%s,"title":%s,"description":%s,"brand_id":%s,"category_id":%s,"price":%d.%02d,"stock":%s,"status":%s,"attributes":%s,"updated_at":%s}`,
		row.ID, row.SKU, row.Title, row.Description, row.Brand, row.Category, cents/100, cents%100, row.Stock, row.Status, row.Attributes, row.Updated), nil
}
