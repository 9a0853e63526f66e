package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/conn"
)

const (
	// maxBatchBytes bounds a batch of several documents.
	maxBatchBytes = 3 << 20
	// rowOverhead is about what holding an included row costs beyond its JSON.
	rowOverhead           = 64
	arenaChunk            = 64 << 10
	maxReferencesPerQuery = 4000
)

// row is a row's fields as JSON. The closing brace is missing if its step has includes.
type row struct {
	json []byte
	// groups holds the rows of each include, or nil where its reference is NULL.
	groups  []*group
	expired bool
	// failure is why a value of the row cannot be written.
	failure error
}

// group is the rows that share a reference.
type group struct {
	rows    []row
	tooMany bool
}

// batch is one call of Read.
type batch struct {
	*Plan
	querier conn.Querier
	now     time.Time
	// budget is how many more bytes the batch may hold.
	budget         int
	arena, scratch []byte
}

// oversize is a document past one of the limits.
type oversize string

func (o oversize) Error() string { return string(o) }

// Read implements pipeline.Plan.
func (p *Plan) Read(ctx context.Context, ids []string) ([]pipeline.Document, error) {
	b := &batch{Plan: p, querier: p.Server, now: time.Now(), budget: maxBatchBytes}
	if len(ids) == 1 {
		b.budget = 2*p.MaxDocumentBytes + maxBatchBytes
	}
	groups, storage := make(map[string]*group, len(ids)), make([]group, len(ids))
	firstRows := make([]row, len(ids))
	for i, id := range ids {
		storage[i].rows = firstRows[i : i : i+1]
		groups[id] = &storage[i]
	}
	var err error
	if len(p.root.includes) == 0 {
		err = b.fetch(ctx, p.root, ids, groups)
	} else {
		err = p.Server.Consistent(ctx, func(view conn.Querier) error {
			b.querier = view
			return b.fetch(ctx, p.root, ids, groups)
		})
	}
	documents := make([]pipeline.Document, len(ids))
	for i := 0; i < len(ids) && err == nil; i++ {
		documents[i], err = b.document(groups[ids[i]].rows)
	}
	if len(ids) == 1 && errors.Is(err, pipeline.ErrBatchTooLarge) {
		return []pipeline.Document{{Failure: p.tooLarge().Error()}}, nil
	}
	if err != nil {
		return nil, err
	}
	return documents, nil
}

func (p *Plan) tooLarge() error {
	return oversize(fmt.Sprintf("the document is larger than limits.max_document_bytes (%d); raise that, or exclude its large columns", p.MaxDocumentBytes))
}

// fetch fills groups with the step's rows, and theirs with their includes'.
func (b *batch) fetch(ctx context.Context, s *step, references []string, groups map[string]*group) error {
	type placed struct {
		group *group
		key   string
	}
	seen := map[placed]bool{}
	below := make([]map[string]*group, len(s.includes))
	for i := range below {
		below[i] = map[string]*group{}
	}
	reference, mayRepeat := s.reference(), s.mayRepeat()
	var spelled []byte
	visit := func(cells conn.Row) error {
		spelled, _ = reference.Spell(spelled[:0], cells)
		// A collation may return a row under another spelling than was asked for.
		g := groups[string(spelled)]
		if g == nil || g.tooMany || !s.many && len(g.rows) > 0 {
			return nil
		}
		if mayRepeat {
			spelled, _ = s.table.Key.Spell(spelled[:0], cells[len(cells)-len(s.table.Key):])
			if seen[placed{g, string(spelled)}] {
				return nil
			}
			seen[placed{g, string(spelled)}] = true
		}
		if len(g.rows) >= b.MaxArrayLength {
			g.tooMany = true
			b.discard(g)
			return nil
		}
		cells = cells[len(reference):]
		r := b.render(s, cells)
		cells = cells[len(s.fields):]
		for i, include := range s.includes {
			var joinable bool
			if spelled, joinable = include.reference().Spell(spelled[:0], cells); joinable {
				if r.groups[i] = below[i][string(spelled)]; r.groups[i] == nil {
					r.groups[i] = &group{}
					below[i][string(spelled)] = r.groups[i]
				}
			}
			cells = cells[len(include.reference()):]
		}
		g.rows = append(g.rows, r)
		return b.spend(len(r.json) + rowOverhead)
	}
	query := func(chunk []string) error {
		if !s.many || s.single() {
			return b.querier.Query(ctx, s.query(chunk), visit)
		}
		return b.queryArrays(ctx, s, chunk, groups, visit, func() { clear(seen) })
	}
	if err := conn.InParts(references, maxReferencesPerQuery, query); err != nil {
		return err
	}
	for i, include := range s.includes {
		if err := b.fetch(ctx, include, slices.Collect(maps.Keys(below[i])), below[i]); err != nil {
			return err
		}
	}
	return nil
}

// queryArrays asks for one row more than the references' arrays, or the batch,
// can hold. If that many come, it starts over without the arrays that are too long.
func (b *batch) queryArrays(ctx context.Context, s *step, references []string, groups map[string]*group, visit func(conn.Row) error, restart func()) error {
	for len(references) > 0 {
		room := b.budget / rowOverhead
		limit, sent := min(len(references)*min(b.MaxArrayLength, room), room)+1, 0
		err := b.querier.Query(ctx, s.query(references)+" LIMIT "+strconv.Itoa(limit), func(cells conn.Row) error {
			sent++
			return visit(cells)
		})
		if err != nil || sent < limit {
			return err
		}
		var rest []string
		for _, reference := range references {
			if g := groups[reference]; !g.tooMany {
				b.discard(g)
				rest = append(rest, reference)
			}
		}
		if restart(); len(rest) == len(references) { // repeated links used up the limit
			return b.querier.Query(ctx, s.query(rest), visit)
		}
		references = rest
	}
	return nil
}

// discard drops a group's rows, and gives their room back to the batch.
func (b *batch) discard(g *group) {
	for _, r := range g.rows {
		b.budget += len(r.json) + rowOverhead
	}
	g.rows = nil
}

func (b *batch) spend(bytes int) error {
	if b.budget -= bytes; b.budget < 0 {
		return pipeline.ErrBatchTooLarge
	}
	return nil
}

func (b *batch) render(s *step, cells conn.Row) (r row) {
	json := append(b.scratch[:0], '{')
	for i, f := range s.fields {
		if i > 0 {
			json = append(json, ',')
		}
		var err error
		if json, err = f.appendValue(append(json, f.label...), cells[i]); err != nil {
			r.failure = err
		}
		if f == b.expiry {
			// The value's fraction is not read, so it may be up to a second later.
			instant, ok := f.instant(cells[i])
			r.expired = ok && instant.Add(time.Second).Before(b.now)
		}
	}
	if len(s.includes) == 0 {
		json = append(json, '}')
	} else {
		r.groups = make([]*group, len(s.includes))
	}
	r.json = b.keep(json)
	return r
}

// keep copies the scratch buffer to memory that many rows share.
func (b *batch) keep(json []byte) []byte {
	b.scratch = json
	if len(json) > cap(b.arena)-len(b.arena) {
		b.arena = make([]byte, 0, max(len(json), min(arenaChunk, 4*cap(b.arena))))
	}
	start := len(b.arena)
	b.arena = append(b.arena, json...)
	return b.arena[start:len(b.arena):len(b.arena)]
}

func (b *batch) document(rows []row) (pipeline.Document, error) {
	if len(rows) == 0 || rows[0].expired {
		return pipeline.Document{Expired: len(rows) > 0}, nil
	}
	body := rows[0].json
	if len(b.root.includes) > 0 || rows[0].failure != nil {
		json, err := b.assemble(b.scratch[:0], b.root, rows[0])
		if err != nil {
			return pipeline.Document{Failure: err.Error()}, nil
		}
		body = b.keep(json)
		if err := b.spend(len(body)); err != nil {
			return pipeline.Document{}, err
		}
	}
	if len(body) > b.MaxDocumentBytes {
		return pipeline.Document{Failure: b.tooLarge().Error()}, nil
	}
	return pipeline.Document{Body: body}, nil
}

// assemble appends a row with its includes, or returns why its document fails.
func (b *batch) assemble(dst []byte, s *step, r row) (_ []byte, err error) {
	if r.failure != nil {
		return nil, r.failure
	}
	if dst = append(dst, r.json...); len(dst) > b.MaxDocumentBytes {
		return nil, b.tooLarge()
	}
	if len(s.includes) == 0 {
		return dst, nil
	}
	for i, include := range s.includes {
		if i > 0 || len(s.fields) > 0 {
			dst = append(dst, ',')
		}
		if dst, err = b.assembleInclude(append(dst, include.label...), include, r.groups[i]); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

func (b *batch) assembleInclude(dst []byte, s *step, g *group) (_ []byte, err error) {
	switch empty := g == nil || len(g.rows) == 0 && !g.tooMany; {
	case empty && s.many:
		return append(dst, "[]"...), nil
	case empty:
		return append(dst, "null"...), nil
	case !s.many:
		return b.assemble(dst, s, g.rows[0])
	case g.tooMany:
		return nil, oversize(fmt.Sprintf("%s has more rows than limits.max_array_length (%d); raise that, or narrow the include with where", s.path, b.MaxArrayLength))
	}
	separator := byte('[')
	for _, r := range g.rows {
		if dst, err = b.assemble(append(dst, separator), s, r); err != nil {
			return nil, err
		}
		separator = ','
	}
	return append(dst, ']'), nil
}
