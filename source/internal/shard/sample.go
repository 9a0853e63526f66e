package shard

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/join"
	"github.com/tidemark/tidemark/watermark"
)

const (
	sampleRows = 100
	// sampleBatch is how many neighbours are taken at each place, and read at once.
	sampleBatch   = 10
	sampledShards = sampleRows / sampleBatch
)

// Sample is what came of building some rows' documents.
type Sample struct {
	// Rows counts the root rows that were read, and Built their documents, which have so many Bytes.
	Rows, Built, Bytes int
	// Failed has the ids that failed for each reason.
	Failed map[string][]string
	// Cost is that of the largest document. It is zero if none was built.
	Cost join.Cost
}

// Sample builds the documents of rows from all over the root's key, one batch at a time. It begins no batch
// after until. With an error, it returns what it had by then.
func (p *Plan) Sample(ctx context.Context, until time.Time) (sample Sample, err error) {
	sample.Failed = map[string][]string{}
	var largest struct {
		in    *shard
		id    string
		bytes int
	}
	shards := p.sampled()
	for _, s := range shards {
		ids, err := s.sampleIDs(ctx, max(sampleRows/len(shards), sampleBatch))
		if err != nil {
			return sample, err
		}
		for batch := range slices.Chunk(ids, sampleBatch) {
			if sample.Rows > 0 && time.Now().After(until) {
				break
			}
			err := s.readEach(ctx, batch, func(id string, d model.Document) {
				sample.note(id, d)
				if len(d.Body) > largest.bytes {
					largest.in, largest.id, largest.bytes = s, id, len(d.Body)
				}
			})
			if err != nil {
				return sample, err
			}
		}
		if time.Now().After(until) {
			break
		}
	}
	if largest.in != nil {
		sample.Cost, err = largest.in.plan.Measure(ctx, largest.id)
	}
	return sample, err
}

func (sample *Sample) note(id string, d model.Document) {
	sample.Rows++
	if d.Failure != "" {
		sample.Failed[d.Failure] = append(sample.Failed[d.Failure], id)
	} else if d.Body != nil {
		sample.Built, sample.Bytes = sample.Built+1, sample.Bytes+len(d.Body)
	}
}

// sampled returns the first shard of each source, and others from all over the list.
func (p *Plan) sampled() (shards []*shard) {
	stride := (len(p.readable) + sampledShards - 1) / sampledShards
	for i, s := range p.readable {
		if i%stride == 0 || !slices.ContainsFunc(shards, func(taken *shard) bool { return taken.Source == s.Source }) {
			shards = append(shards, s)
		}
	}
	return shards
}

// sampleIDs takes a batch at each place where a load would split the table, and the rest from its start.
func (s *shard) sampleIDs(ctx context.Context, count int) (ids []string, _ error) {
	first, err := s.plan.Scan(ctx, watermark.Cursor{Phase: watermark.ByKey}, count)
	if err != nil || len(first) < count {
		return lists.Map(first, watermark.Row.DocumentID), err
	}
	places, err := s.plan.Split(ctx, count/sampleBatch)
	if err != nil {
		return nil, err
	}
	var rows []watermark.Row
	for _, place := range slices.Backward(places) { // the newest first, in case time runs out
		page, err := s.plan.Scan(ctx, watermark.Cursor{Phase: watermark.ByKey, After: &place}, sampleBatch)
		if err != nil {
			return nil, err
		}
		rows = append(rows, page...)
	}
	for _, row := range append(rows, first...) {
		if id := row.DocumentID(); len(ids) < count && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// readEach reads ids one by one if they cannot be read together.
func (s *shard) readEach(ctx context.Context, ids []string, visit func(string, model.Document)) error {
	documents, err := s.plan.Read(ctx, ids)
	switch {
	case err == nil:
		for i, document := range documents {
			visit(ids[i], document)
		}
		return nil
	case !errors.Is(err, model.ErrBatchTooLarge) && !model.IsError[*model.RowError](err):
		return err
	case len(ids) == 1:
		visit(ids[0], model.Document{Failure: err.Error()})
		return nil
	}
	for _, id := range ids {
		if err := s.readEach(ctx, []string{id}, visit); err != nil {
			return err
		}
	}
	return nil
}
