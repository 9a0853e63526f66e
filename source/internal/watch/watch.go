package watch

import (
	"context"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Watch says what a change to a row of one table means for a plan.
type Watch struct {
	Table            *schema.Table
	Inserts, Deletes bool
	// Updates are the columns whose change matters. AnyUpdate stands in for
	// them where some cannot be read, or any may move a row to another partition.
	Updates   schema.Key
	AnyUpdate bool
	// ByPartition is set if it matters which partition a row is in.
	ByPartition bool
	// ForCascade is set if the watch stands in for rows that a foreign key changes. It is idle where those are logged.
	ForCascade bool
	// Cursor matters too while the plan is Scanning. It may be nil.
	Cursor *schema.Column
	// Test, unless it is nil, can show that a change has no effect.
	Test *RowTest
	// Old are tried in turn on the row as it was, until the row's image has the
	// columns of one; New likewise on the row as it is. Old ends in a request to reconcile.
	Old, New []*Effect
}

// Effect is what the values of some columns say about stale documents. With
// none of Lookup, KeySearch and Reconcile set, they are document ids.
type Effect struct {
	Columns schema.Key
	// Image is set if their values are encoded as a rowimage, which keeps NULLs, and not as a key.
	Image bool
	// Lookup and KeySearch lack only their values.
	Lookup    *model.Lookup
	KeySearch *model.KeySearch
	Reconcile string
	// Fix says what would spare that reconcile, if anything is known to.
	Fix string
	// Reformat turns the encoded values into ids or into what KeySearch takes, unless it is nil.
	Reformat func(string) string
	Origin   model.Origin
}

// Watches returns all that can make the documents stale, once AddWatches has run.
func (g *Graph) Watches() []*Watch { return g.watches }

// AddWatches works out what the binlog must be read for.
func (g *Graph) AddWatches(ctx context.Context) error {
	g.watches = lists.Map(g.Views, func(view *schema.Table) *Watch { return &Watch{Table: view} })
	g.own = map[*Use]*Watch{}
	for _, u := range g.Uses {
		g.own[u] = g.testedWatch(u)
		g.watches = append(g.watches, g.own[u])
		if err := g.watchMerges(ctx, u); err != nil {
			return err
		}
	}
	if err := g.watchCascades(ctx); err != nil {
		return err
	}
	g.nameOrigins()
	return nil
}

func (g *Graph) ownWatch(u *Use) *Watch {
	w := &Watch{Table: u.Table, Inserts: true, Deletes: true, Updates: u.Used, AnyUpdate: u.ByPartition, ByPartition: u.ByPartition}
	if u.Untraced {
		cause := u.Table.Name.String() + " changed, and no path leads from it to the documents: " + u.Why
		w.Old = []*Effect{{Reconcile: strings.TrimSuffix(cause, ": "), Fix: FixUntraced}}
		w.New = w.Old
		return w
	}
	first := g.byID(g.IDs.Key)
	switch {
	case u == g.Root():
		w.Cursor = u.Scanner.Column
	case u.Steps != nil:
		first = u.bySteps()
	default:
		first = g.byJoin(u, u.Leading())
	}
	w.Old, w.New = []*Effect{first}, []*Effect{first}
	if u.Steps != nil && u.Parent != nil { // the steps only narrow the join
		wider := g.byJoin(u, u.Leading())
		first.Lookup.Path = u.stepsName
		w.Old, w.New = append(w.Old, wider), append(w.New, wider)
	}
	if first.Columns.Zoned() {
		// No image is taken to have these columns. They tell that the row has moved.
		w.Old[0] = &Effect{Columns: u.Table.WithSources(nil, first.Columns...)}
	}
	// With binlog_row_image=MINIMAL there may be only the key to go by.
	if key := u.Table.Key; len(key) > 0 && (u != g.Root() || !slices.Equal(key, g.IDs.Key)) {
		w.New = append(w.New, u.byColumns(key, key))
		if held := u.held(key, key, matchOwnValue); held != nil {
			w.Old = append(w.Old, held)
		}
	}
	unknown := &Effect{Reconcile: "a change to " + u.Table.Name.String() + " was logged without the columns that lead to its documents", Fix: fixPartialImages}
	w.Old, w.New = append(w.Old, unknown), append(w.New, unknown)
	return w
}

// byID finds the documents whose root has the values of source as its key.
func (g *Graph) byID(source schema.Key) *Effect {
	if g.IDs.Plain() {
		return &Effect{Columns: source}
	}
	return &Effect{Columns: source, Reformat: g.IDs.ID}
}

// byJoin finds the documents whose rows join the use on the values of source.
func (g *Graph) byJoin(u *Use, source schema.Key) *Effect {
	if u.Parent == g.Root() && u.Join.Integers() && slices.Equal(u.Join.Parents(), g.IDs.Key) {
		return g.byID(source)
	}
	return &Effect{Columns: source, Lookup: &model.Lookup{Step: u.Path, Path: u.joinsToRoot(), EveryRoot: u.top().ToEveryRoot()}}
}

// byColumns finds the documents of the use's rows whose columns now have the values of source.
func (u *Use) byColumns(columns, source schema.Key) *Effect {
	return &Effect{Columns: source, Lookup: &model.Lookup{Step: u.Path, Path: u.joinsToRoot(), Columns: columns.Names(), EveryRoot: u.top().ToEveryRoot()}}
}

// watchMerges follows writes to the use's table that are logged under the name of a MERGE table.
func (g *Graph) watchMerges(ctx context.Context, u *Use) (err error) {
	if u.Merges, err = g.Catalog.Merges(ctx, u.Table); err != nil {
		return err
	}
	for _, merge := range u.Merges {
		w := g.ownWatch(u)
		// The two tables' columns correspond by position, and watches find them by name.
		if !slices.Equal(merge.Layout.Names(), u.Table.Layout.Names()) {
			unknown := []*Effect{{Reconcile: u.Table.Name.String() + " may have been changed through " + merge.Name.String()}}
			w = &Watch{Inserts: true, Deletes: true, AnyUpdate: true, Old: unknown, New: unknown}
		}
		w.Table = merge
		g.watches = append(g.watches, w)
	}
	return nil
}
