package kafka

import (
	"slices"

	"github.com/tidemark/tidemark/internal/model"
)

// queue holds a partition's events from its reader until they are written. Order matters only within an
// index, so each has one write under way, and a live change does not wait for a rebuild's request.
type queue struct {
	// stretches are in the order of the log, and bytes is their size. The first has something unwritten.
	stretches []*stretch
	bytes     int
	// waiting has each index's next write, and writing the indexes that have one under way.
	waiting map[string]*indexWrite
	writing map[string]bool
}

// stretch is what the queue keeps of a batch.
type stretch struct {
	end   position
	bytes int
	// unwritten counts the writes that have some of its events.
	unwritten int
}

// indexWrite is events of one index, in the order of the log, with the stretches that they come from.
type indexWrite struct {
	index  string
	events []model.Event
	from   []*stretch
}

func newQueue() *queue {
	return &queue{waiting: map[string]*indexWrite{}, writing: map[string]bool{}}
}

func (q *queue) add(b *batch) {
	s := &stretch{end: b.end, bytes: b.bytes}
	q.stretches, q.bytes = append(q.stretches, s), q.bytes+s.bytes
	for _, e := range b.events {
		w := q.waiting[e.Index]
		if w == nil {
			w = &indexWrite{index: e.Index}
			q.waiting[e.Index] = w
		}
		if len(w.from) == 0 || w.from[len(w.from)-1] != s {
			w.from = append(w.from, s)
			s.unwritten++
		}
		w.events = append(w.events, e)
	}
}

// begin returns the writes that may start now.
func (q *queue) begin() (writes []*indexWrite) {
	for index, w := range q.waiting {
		if !q.writing[index] {
			writes, q.writing[index] = append(writes, w), true
			delete(q.waiting, index)
		}
	}
	return writes
}

// finish is for a write that has succeeded.
func (q *queue) finish(w *indexWrite) {
	delete(q.writing, w.index)
	for _, s := range w.from {
		s.unwritten--
	}
}

// written returns the position before which everything is written, and whether that has moved.
func (q *queue) written() (end position, moved bool) {
	for len(q.stretches) > 0 && q.stretches[0].unwritten == 0 {
		end, moved = q.stretches[0].end, true
		q.bytes -= q.stretches[0].bytes
		q.stretches = slices.Delete(q.stretches, 0, 1)
	}
	return end, moved
}
