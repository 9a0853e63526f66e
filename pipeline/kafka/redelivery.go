package kafka

import (
	"context"
	"hash/maphash"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

const (
	// reachAhead is how many records past its work a sink's commit lets it write.
	// More would spare it commits, and give its successor more to read twice.
	reachAhead = 10_000
	// maxDeletesAhead bounds the memory of a partition that is read again from far back.
	maxDeletesAhead = 100_000
	// maxDocumentsAhead does the same for versions. Past it, a write that loses costs a reconcile.
	maxDocumentsAhead = 100_000
)

type documentKey struct{ index, id string }

var keySeed = maphash.MakeSeed()

func (k documentKey) hash() uint64 { return maphash.Comparable(keySeed, k) }

// redelivery is the stretch of a partition that an earlier sink may have applied without committing it.
//
// The invariant: applying the stretch again never brings back a deleted document. Versions alone do
// not ensure that, because the index forgets a delete's version after gc_deletes. Two rules do:
//
//   - A sink writes an event only once its commit names a later offset, the reach (reserve). So the
//     stretch is known: it runs from the committed offset to the reach.
//   - The next sink first reads the whole stretch (scanAheadForDeletes). It then replaces each put
//     with any later delete of that document in the stretch (screen).
//
// For example, a sink commits offset 1 with reach 4, writes these three events, and crashes:
//
//	1: put a, version 1    2: put b, version 2    3: delete a, version 3
//
// An hour later the index has forgotten the delete, and would accept the put of a. The next sink
// applies "delete a, version 3" in its place, then the put of b, then the delete once more.
// TestRedeliveredPutGivesWayToALaterDelete has this case.
//
// The scan also notes each document's highest version. A repeated write that loses to that version
// is expected, and is not taken for another program's edit, which would cost a reconcile.
type redelivery struct {
	// end follows the stretch.
	end     int64
	deletes map[documentKey]watermark.Version
	// newest has each document's highest version, by the hash of its key.
	newest map[uint64]watermark.Version
	// overflowed is set if there were too many deletes to remember.
	overflowed bool
}

// redeliveryEnd returns the offset before which a sink may have written. A
// commit that names none, as after a reset, rules nothing out.
func (p position) redeliveryEnd(logEnd int64) int64 {
	if p.reach == 0 {
		return logEnd
	}
	return min(p.reach, logEnd)
}

// interrupted reports whether the sink that made this commit may have been writing past it.
func (p position) interrupted(logEnd int64) bool {
	return (p.reach > 0 || p.epoch > 0) && p.redeliveryEnd(logEnd) > p.offset
}

// scanAheadForDeletes reads the events between from and end.
func (t *Transport) scanAheadForDeletes(ctx context.Context, partition int, from position, end int64, sharers int) (redelivery, error) {
	d := redelivery{end: end, deletes: map[documentKey]watermark.Version{}, newest: map[uint64]watermark.Version{}}
	for r := newReader(t, partition, from, sharers); r.read.end.offset < end; {
		before := r.read.end
		err := t.retry(ctx, "read from Kafka", func() error { return r.fetch(ctx) })
		for _, e := range r.read.events {
			d.note(e)
		}
		r.read = batch{end: r.read.end}
		d.end = max(d.end, r.read.end.offset)
		switch {
		case len(d.deletes) > maxDeletesAhead:
			return redelivery{end: d.end, overflowed: true}, nil
		case model.NeedsOperator(err):
			return d, nil // the sink stops at the same record
		case err != nil || r.read.end == before:
			return d, err
		}
	}
	return d, nil
}

func (d *redelivery) note(e model.Event) {
	key := documentKey{e.Index, e.ID}
	if e.Op == model.Delete {
		d.deletes[key] = max(d.deletes[key], e.Version)
	}
	hash := key.hash()
	if e.Op != model.Fail && (d.newest[hash] > 0 || len(d.newest) < maxDocumentsAhead) {
		d.newest[hash] = max(d.newest[hash], e.Version)
	}
}

// screen replaces each put that a delete overtakes with that delete. Dropping
// the put would let a wait pass it while the document is older still. Where the
// deletes are not known it drops every put, and the reported gap brings them.
func (d *redelivery) screen(b *batch) {
	kept := b.events[:0]
	for _, e := range b.events {
		key := documentKey{e.Index, e.ID}
		switch version := d.deletes[key]; {
		case e.Op != model.Put:
		case d.overflowed:
			continue
		case version > e.Version:
			e = model.Event{Op: model.Delete, Index: e.Index, ID: e.ID, Version: version}
		}
		if len(d.newest) > 0 && d.newest[key.hash()] > e.Version {
			e.Overtaken = d.newest[key.hash()]
		}
		e.Redelivered = len(d.newest) > 0 || d.overflowed
		kept = append(kept, e)
	}
	b.events = kept
	if b.end.offset >= d.end {
		*d = redelivery{}
	}
}

// resume reads the group's commits, and returns the end of each partition's log.
func (a *assignment) resume(ctx context.Context) (logEnds []int64, err error) {
	t := a.transport
	if a.applied, err = t.commits(ctx, a.partitions); err != nil {
		return nil, err
	}
	if logEnds, err = t.logOffsets(ctx, kafkago.LastOffset, a.partitions); err != nil {
		return nil, err
	}
	for i, at := range a.applied {
		a.touched[i] = at.redeliveryEnd(logEnds[i])
	}
	return logEnds, nil
}

// takeOver prepares a partition's sink for what its predecessors may have done.
func (a *assignment) takeOver(ctx context.Context, i int, from position, logEnd int64, sink model.Sink) (redelivery, error) {
	if from.interrupted(logEnd) {
		sink.ExpectLateWrites()
	}
	d, err := a.transport.scanAheadForDeletes(ctx, a.partitions[i], from, from.redeliveryEnd(logEnd), len(a.partitions))
	if err == nil && d.overflowed {
		err = sink.ReportGap(ctx, "a Kafka partition is read again from far back, with too many deletes to repeat its puts safely")
	}
	return d, err
}

// reserve returns once a commit tells any successor that events before end may be written.
func (a *assignment) reserve(ctx context.Context, i int, end int64) error {
	a.mu.Lock()
	a.touched[i] = max(a.touched[i], end)
	a.mu.Unlock()
	reserved := func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return end <= a.reserved[i]
	}
	if reserved() {
		return nil
	}
	return a.transport.retry(ctx, "commit offsets to Kafka", func() error { return a.commit(ctx, reachAhead, reserved) })
}
