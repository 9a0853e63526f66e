package join

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/hiddenkey"
	"github.com/tidemark/tidemark/source/internal/render"
	"github.com/tidemark/tidemark/source/internal/schema"
)

const (
	// maxBatchBytes bounds a batch of several documents.
	maxBatchBytes         = 3 << 20
	maxReferencesPerQuery = 4000
)

// Server runs queries alone, or several in one consistent view.
type Server interface {
	conn.Querier
	Consistent(ctx context.Context, read func(conn.Querier) error) error
}

// Reader reads the documents of a root step.
type Reader struct {
	Server Server
	Root   *Step
	Limits render.Limits
	// Ranged says that the keys are neighbours in the order of the root's key. It changes the cost, never the result.
	Ranged bool
	// MayHitLimit is set if the user's SQL builds values that the server may cut short or lose.
	MayHitLimit bool
	// Bookkeeping is set if the index has that field. HiddenKeys, unless it is nil, reads the keys for it.
	Bookkeeping bool
	HiddenKeys  *hiddenkey.Reader
}

// batch is one call of Read.
type batch struct {
	render.Batch
	querier conn.Querier
	ranged  bool
	// budget is how many more bytes the batch may hold.
	budget  int
	encoded []byte
}

// groups holds the rows of a step by their reference.
type groups map[string]*render.Group

// Read returns a document for each encoded key of the root, from one consistent view.
func (r Reader) Read(ctx context.Context, keys []string) ([]model.Document, error) {
	b := &batch{Batch: render.Batch{Limits: r.Limits, Now: time.Now()}, budget: maxBatchBytes, ranged: r.Ranged}
	if len(keys) == 1 {
		b.budget = 2*r.Limits.MaxDocumentBytes + maxBatchBytes
	}
	roots, storage, firstRows := make(groups, len(keys)), make([]render.Group, len(keys)), make([]render.Row, len(keys))
	for i, key := range keys {
		storage[i].Rows = firstRows[i : i : i+1]
		roots[key] = &storage[i]
	}
	var hidden *hiddenkey.Batch
	err := r.inSession(ctx, len(r.Root.Includes) > 0 || r.HiddenKeys != nil && len(r.HiddenKeys.Rows) > 0, func(q conn.Querier) (err error) {
		b.querier = q
		if err = b.fetch(ctx, r.Root, keys, roots); err == nil {
			hidden, err = r.readHiddenKeys(ctx, b, keys, roots)
		}
		return err
	})
	documents := make([]model.Document, len(keys))
	for i := 0; i < len(keys) && err == nil; i++ {
		if rows := roots[keys[i]].Rows; roots[keys[i]].TooMany {
			documents[i].Failure = "the statement gives several rows for this id; GROUP BY the key, or move the joined table to an include"
		} else if len(rows) > 0 {
			var size int
			documents[i], size = b.Document(r.Root.Node, rows[0])
			plain := len(documents[i].Body)
			documents[i].Body = r.withBookkeeping(documents[i].Body, keys[i], hidden)
			err = b.spend(size + len(documents[i].Body) - plain)
		}
	}
	if len(keys) == 1 && errors.Is(err, model.ErrBatchTooLarge) {
		return []model.Document{{Failure: r.Limits.TooLarge().Error()}}, nil
	}
	if err != nil {
		return nil, err
	}
	return documents, nil
}

// inSession lends read one session if it takes several statements.
func (r Reader) inSession(ctx context.Context, several bool, read func(conn.Querier) error) error {
	use := read
	if r.MayHitLimit {
		use = func(q conn.Querier) error { return read(evaluating{q}) }
	}
	if several || r.Root.Session.Needed() {
		return r.Server.Consistent(ctx, use)
	}
	return use(r.Server)
}

// evaluating runs each query with Evaluate.
type evaluating struct{ conn.Querier }

func (e evaluating) Query(ctx context.Context, query string, visit func(conn.Row) error) error {
	return e.Evaluate(ctx, query, visit)
}

// Present returns those of the encoded keys that have a document.
func (r Reader) Present(ctx context.Context, keys []string) (map[string]bool, error) {
	from, key, _ := r.Root.rows(keys)
	query := r.Root.withKeys("SELECT /* tidemark:absent */ "+strings.Join(key, ", ")+" FROM "+from+" AND "+r.Server.Guard(), keys)
	present := make(map[string]bool, len(keys))
	var encoded []byte
	return present, r.inSession(ctx, false, func(q conn.Querier) error {
		return r.Root.Session.Query(ctx, q, query, func(row conn.Row) error {
			encoded, _ = r.Root.Key.Encode(encoded[:0], row)
			present[string(encoded)] = true
			return nil
		})
	})
}

// wanted is the references that a step's rows have made to the rows of another step.
type wanted struct {
	step      *Step
	reference schema.Key
	groups    groups
	// unread are those that no query has asked for.
	unread []string
}

func newWanted(s *Step) *wanted { return &wanted{step: s, reference: s.reference(), groups: groups{}} }

// group returns the group that the first cells refer to, or nil if one is NULL, and the other cells.
func (b *batch) group(w *wanted, cells conn.Row) (g *render.Group, rest conn.Row) {
	var joinable bool
	b.encoded, joinable = w.reference.Encode(b.encoded[:0], cells)
	if joinable {
		g = w.groups[string(b.encoded)]
		if g == nil {
			reference := string(b.encoded)
			g = &render.Group{}
			w.groups[reference], w.unread = g, append(w.unread, reference)
		}
	}
	return g, cells[len(w.reference):]
}

// fetch fills into with the step's rows, and theirs with their ancestors and their includes'.
func (b *batch) fetch(ctx context.Context, s *Step, references []string, into groups) error {
	below := lists.Map(s.Includes, newWanted)
	var above *wanted
	if s.Recursion != nil {
		above = newWanted(s.above())
	}
	if err := b.fill(ctx, s, references, into, below, above); err != nil {
		return err
	}
	// A row is read once, however many descendants it has, so a loop ends this too.
	for level := 0; above != nil && len(above.unread) > 0 && level < render.MaxAncestors; level++ {
		references, above.unread = above.unread, nil
		if err := b.fill(ctx, above.step, references, above.groups, below, above); err != nil {
			return err
		}
	}
	for _, w := range below {
		if err := b.fetch(ctx, w.step, w.unread, w.groups); err != nil {
			return err
		}
	}
	return nil
}

// fill runs one step's query, and notes what its rows refer to.
func (b *batch) fill(ctx context.Context, s *Step, references []string, into groups, below []*wanted, above *wanted) error {
	type placed struct {
		group *render.Group
		key   string
	}
	seen := map[placed]bool{}
	reference, mayRepeat, values := s.reference(), s.mayRepeat(), len(s.Node.Read())
	visit := func(cells conn.Row) error {
		b.encoded, _ = reference.Encode(b.encoded[:0], cells)
		// A collation may return a row under another form of its key than was asked for.
		g := into[string(b.encoded)]
		if g == nil || g.TooMany {
			return nil
		}
		if !s.Node.KeepsEveryRow() && len(g.Rows) > 0 {
			g.TooMany = s.Parent == nil && s.Derived != ""
			return nil
		}
		if mayRepeat {
			b.encoded, _ = s.Table.Key.Encode(b.encoded[:0], cells[len(cells)-len(s.Table.Key):])
			if seen[placed{g, string(b.encoded)}] {
				return nil
			}
			seen[placed{g, string(b.encoded)}] = true
		}
		if len(g.Rows) >= b.MaxArrayLength {
			g.TooMany = true
			b.discard(g)
			return nil
		}
		r := b.Row(s.Node, cells[len(reference):])
		cells = cells[len(reference)+values:]
		for i, w := range below {
			r.Groups[i], cells = b.group(w, cells)
		}
		if above != nil {
			r.Parent, _ = b.group(above, cells)
		}
		g.Rows = append(g.Rows, r)
		return b.spend(r.Size())
	}
	if b.ranged && s.Parent == nil && s.Derived == "" && len(references) > 1 {
		if err := s.Session.Query(ctx, b.querier, s.rangeQuery(references, " AND "+b.querier.Guard()), visit); err != nil {
			return err
		}
		// Only a read by key shows that a row is absent.
		references = slices.DeleteFunc(slices.Clone(references), func(key string) bool { return len(into[key].Rows) > 0 })
	}
	return conn.InParts(references, maxReferencesPerQuery, func(chunk []string) error {
		if !s.Node.KeepsEveryRow() || s.Single() {
			return s.Session.Query(ctx, b.querier, b.query(s, chunk), visit)
		}
		return b.queryArrays(ctx, s, chunk, into, visit, func() { clear(seen) })
	})
}

func (b *batch) query(s *Step, references []string) string {
	return s.query(references, " AND "+b.querier.Guard())
}

// queryArrays asks for one row more than the references' arrays, or the batch,
// can hold. If that many come, it starts over without the arrays that are too long.
func (b *batch) queryArrays(ctx context.Context, s *Step, references []string, into groups, visit func(conn.Row) error, restart func()) error {
	for len(references) > 0 {
		room := b.budget / render.RowOverhead
		limit, sent := min(len(references)*min(b.MaxArrayLength, room), room)+1, 0
		err := s.Session.Query(ctx, b.querier, b.query(s, references)+" LIMIT "+strconv.Itoa(limit), func(cells conn.Row) error {
			sent++
			return visit(cells)
		})
		if err != nil || sent < limit {
			return err
		}
		var rest []string
		for _, reference := range references {
			if g := into[reference]; !g.TooMany {
				b.discard(g)
				rest = append(rest, reference)
			}
		}
		restart()
		if len(rest) == len(references) { // repeated links used up the limit
			return s.Session.Query(ctx, b.querier, b.query(s, rest), visit)
		}
		references = rest
	}
	return nil
}

// discard drops a group's rows, and gives their room back to the batch.
func (b *batch) discard(g *render.Group) {
	for _, r := range g.Rows {
		b.budget += r.Size()
	}
	g.Rows = nil
}

func (b *batch) spend(bytes int) error {
	b.budget -= bytes
	if b.budget < 0 {
		return model.ErrBatchTooLarge
	}
	return nil
}
