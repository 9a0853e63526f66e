package apply

import (
	"hash/maphash"
	"sync"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// rememberedWrites is the least number of a process's latest writes that it remembers. Twice as many take about 3 MB.
const rememberedWrites = 50_000

// RecentWrites is what the sinks of one process remember of their writes. The zero value is ready for use.
type RecentWrites struct {
	mu sync.Mutex
	// The keys hash an id with its sink's own seed: while another sink has a document, we do not learn what happens to it.
	newer, older map[uint64]lastWrite
}

// lastWrite says that the index has some content at a version, or lacks the document.
type lastWrite struct {
	content uint64
	version watermark.Version
}

func (r *RecentWrites) find(key uint64) (last lastWrite, known bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last, known = r.newer[key]; !known {
		last, known = r.older[key]
	}
	return last, known
}

func (r *RecentWrites) note(key uint64, last lastWrite) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.newer) >= rememberedWrites {
		clear(r.older)
		r.newer, r.older = r.older, r.newer
	}
	if r.newer == nil {
		r.newer = map[uint64]lastWrite{}
	}
	r.newer[key] = last
}

func (r *RecentWrites) forget(key uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.newer, key)
	delete(r.older, key)
}

// memory is one sink's share of the recent writes.
type memory struct {
	all  *RecentWrites
	seed maphash.Seed
}

func (m memory) key(e model.Event) uint64 { return maphash.String(m.seed, e.ID) }

func (m memory) content(e model.Event) uint64 {
	type content struct {
		op      model.Op
		routing string
		body    uint64
	}
	return maphash.Comparable(m.seed, content{e.Op, e.Routing, maphash.Bytes(m.seed, e.Body)})
}

// recall returns the version of the document's last write, if that is known, and whether the event repeats that write.
func (m memory) recall(e model.Event) (version watermark.Version, known, same bool) {
	last, known := m.all.find(m.key(e))
	return last.version, known, known && last.content == m.content(e)
}

// note says that the index has the event's content at a version.
func (m memory) note(e model.Event, version watermark.Version) {
	m.all.note(m.key(e), lastWrite{m.content(e), version})
}

func (m memory) forget(e model.Event) { m.all.forget(m.key(e)) }
