package hiddenkey

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
)

const (
	// Past maxKeys keys, or rows of one table, a document keeps only bookkeeping.AnyKey.
	maxKeys = 5000
	// maxBatchRows bounds the memory of a batch of several documents.
	maxBatchRows = 100_000
	// maxLevels is more than a cascade can pass: InnoDB fails a statement that goes beyond 15.
	maxLevels = 16

	maxValuesPerQuery = 4000
)

// row is a row of a Parent.
type row struct {
	parent *Parent
	value  string
}

// unknown stands for rows that cannot be named. A row that is referred to and does not exist is one: with
// foreign_key_checks off it may be inserted later, and no change would then be logged to the rows that refer to it.
var unknown row

// Batch has the rows that a batch's documents refer to.
type Batch struct {
	querier conn.Querier
	// first has the rows that each root's own rows refer to, and above those that each of these does.
	first map[string]map[row]bool
	above map[row][]row
	// unread are the rows whose references no query has asked for.
	unread map[*Parent][]string
	held   int
}

// Read must have the view from which the documents of the roots were read. Several may be model.ErrBatchTooLarge.
func (r *Reader) Read(ctx context.Context, q conn.Querier, roots []string) (*Batch, error) {
	b := &Batch{querier: q, first: map[string]map[row]bool{}, above: map[row][]row{}, unread: map[*Parent][]string{}}
	for _, root := range roots {
		b.first[root] = map[row]bool{}
		if r.Own != nil {
			b.first[root][row{r.Own, PartOf(r.RootKey, r.Own.Columns, root)}] = true
		}
	}
	tooLarge := func() bool { return len(roots) > 1 && b.held > 2*maxBatchRows }
	for _, rows := range r.Rows {
		if err := conn.InParts(roots, maxValuesPerQuery, func(part []string) error { return b.readFirst(ctx, r, rows, part) }); err != nil {
			return nil, err
		} else if tooLarge() {
			return nil, model.ErrBatchTooLarge
		}
	}
	for level := 1; level < maxLevels && len(b.unread) > 0; level++ {
		unread := b.unread
		b.unread = map[*Parent][]string{}
		for parent, values := range unread {
			if err := conn.InParts(values, maxValuesPerQuery, func(part []string) error { return b.readAbove(ctx, parent, part) }); err != nil {
				return nil, err
			} else if tooLarge() {
				return nil, model.ErrBatchTooLarge
			}
		}
	}
	return b, nil
}

// readFirst has none of the definition's filters, since SET NULL can bring in a row that one rejects now.
func (b *Batch) readFirst(ctx context.Context, r *Reader, rows *Rows, roots []string) error {
	selected, joins := selectReferences(rows.References, rows.Alias)
	limit := min(len(roots)*maxKeys, maxBatchRows) + 1
	query := b.query(slices.Concat(r.RootKey.Select(rows.RootAlias), selected), rows.From+joins, r.among(rows.RootAlias, roots))
	counts, sent := map[string]int{}, 0
	err := b.querier.Query(ctx, query+" LIMIT "+strconv.Itoa(limit), func(cells conn.Row) error {
		root, _ := r.RootKey.Encode(nil, cells)
		sent++
		counts[string(root)]++
		switch first := b.first[string(root)]; {
		case first == nil: // a collation may return a row under another form of its key than was asked for
		case counts[string(root)] > maxKeys:
			first[unknown] = true
		default:
			for _, referred := range b.follow(rows.References, cells[len(r.RootKey):]) {
				if !first[referred] {
					first[referred] = true
					b.held++
				}
			}
		}
		return nil
	})
	if err == nil && sent == limit && len(roots) > 1 {
		return model.ErrBatchTooLarge
	}
	return err
}

// among is the condition that the root's row is one of roots.
func (r *Reader) among(alias string, roots []string) string {
	if r.RootKey.Integers() {
		return r.RootKey.InDense(r.RootKey.Of(alias), roots, true)
	}
	return r.RootKey.In(r.RootKey.Of(alias), roots)
}

func (b *Batch) readAbove(ctx context.Context, p *Parent, values []string) error {
	const alias = "t0"
	selected, joins := selectReferences(p.References, alias)
	query := b.query(slices.Concat(p.Columns.Select(alias), selected), p.Table.Name.SQL()+" AS "+alias+joins, p.Columns.In(p.Columns.Of(alias), values))
	return b.querier.Query(ctx, query, func(cells conn.Row) error {
		value, _ := p.Columns.Encode(nil, cells)
		above := b.follow(p.References, cells[len(p.Columns):])
		b.above[row{p, string(value)}], b.held = above, b.held+len(above)
		return nil
	})
}

func (b *Batch) query(selected []string, from, condition string) string {
	return "SELECT /* tidemark:keys */ " + strings.Join(selected, ", ") + " FROM " + from + " WHERE " + condition + " AND " + b.querier.Guard()
}

// follow returns the rows that one row refers to, and notes those whose own references must be read.
func (b *Batch) follow(references []Reference, cells conn.Row) (referred []row) {
	for _, r := range references {
		value, refers := r.Columns.Encode(nil, cells)
		cells = cells[len(r.Columns):]
		exists := true
		if !r.Spelled() {
			value, exists = r.Parent.Columns.Encode(nil, cells)
			cells = cells[len(r.Columns):]
		}
		switch {
		case !refers:
		case !exists:
			referred = append(referred, unknown)
		default:
			found := row{r.Parent, string(value)}
			referred = append(referred, found)
			if _, met := b.above[found]; !met && len(r.Parent.References) > 0 {
				b.above[found] = []row{unknown} // until the row is found
				b.unread[r.Parent] = append(b.unread[r.Parent], found.value)
			}
		}
	}
	return referred
}

// Keys returns those of one root, in order. They do not depend on what else was in the batch.
func (b *Batch) Keys(root string) []int64 {
	all := maps.Clone(b.first[root])
	level := slices.Collect(maps.Keys(all))
	for depth := 1; depth < maxLevels && len(level) > 0 && len(all) <= maxKeys; depth++ {
		var next []row
		for _, above := range lists.FlatMap(level, func(r row) []row { return b.above[r] }) {
			if !all[above] {
				all[above], next = true, append(next, above)
			}
		}
		level = next
	}
	if all[unknown] || len(all) > maxKeys {
		return []int64{bookkeeping.AnyKey}
	}
	keys := make([]int64, 0, len(all))
	for r := range all {
		keys = append(keys, r.parent.Key(r.value))
	}
	slices.Sort(keys)
	return keys
}
