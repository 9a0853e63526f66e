package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/join"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// pairUp finds a join's columns: {own's: parent's}. fixed are own's columns that its where gives one value.
func (b *binder) pairUp(key string, own, parent *part, columns map[string]string, fixed schema.Key) (pairs schema.Join, _ error) {
	if len(columns) == 0 {
		return nil, model.Mistake(key, "it is missing").Fix("write {column of %s: column of %s}", own.table.Name.Table, parent.table.Name.Table)
	}
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		var pair schema.Pair
		var err error
		if pair.Own, err = own.column(key, name); err != nil {
			return nil, err
		}
		if pair.Parents, err = parent.column(key, columns[name]); err != nil {
			return nil, err
		}
		if err := checkJoinable(key, pair.Own, pair.Parents); err != nil {
			return nil, err
		}
		pairs = append(pairs, pair)
	}
	// In the order of the parent's key, a join's values can be document ids.
	order := parent.table.Key
	if parent.step.Key != nil {
		order = parent.step.Key
	}
	slices.SortStableFunc(pairs, func(a, b schema.Pair) int { return slices.Index(order, a.Parents) - slices.Index(order, b.Parents) })
	if own.statement == nil && parent.statement == nil {
		b.warnIfSlow(key, own.table, parent.table, pairs, fixed)
	}
	return pairs, nil
}

func (b *binder) bindJoin(p, parent *part, columns map[string]string, where string) (err error) {
	p.step.Join, err = b.pairUp(p.key+".join", p, parent, columns, b.fixedColumns(p.table, where))
	switch {
	case err != nil:
	case p.statement != nil || parent.statement != nil:
		b.joinThroughStatement(p, parent)
	default:
		p.use.JoinTo(parent.use, p.step.Join)
	}
	return err
}

// joinsUniqueKey is whether the step is single for ordinary values. Text that is
// unique can still write one number in several ways.
func joinsUniqueKey(s *join.Step) bool {
	return s.Table.Unique(s.Join.Own()) && (!s.Parent.Link || joinsUniqueKey(s.Parent))
}

// narrowedToOne is whether the step's join and where together name a unique key.
func (b *binder) narrowedToOne(s *join.Step, where string) bool {
	exact := slices.DeleteFunc(slices.Clone(s.Join), func(p schema.Pair) bool { return !p.Distinguishes() })
	return s.Table.Unique(slices.Concat(exact.Own(), b.fixedColumns(s.Table, where)))
}

// building is the work that each change ends in.
const building = "building documents"

// warnIfSlow names each side of a join that is read whole, once, with what would spare that.
func (b *binder) warnIfSlow(key string, own, parent *schema.Table, pairs schema.Join, fixed schema.Key) {
	// An index does not serve a column that the join converts.
	var owns, parents schema.Key
	for _, p := range pairs {
		holdsNumber := p.Own.Numeric() != p.Parents.Numeric() && family(p.Own) == schema.Text
		if !holdsNumber || p.Own.Kind == schema.Text && slices.Contains(parent.Key, p.Parents) {
			owns = append(owns, p.Own)
		}
		if family(p.Own) != schema.Text || family(p.Parents) != schema.Text || p.Own.Collation == p.Parents.Collation {
			parents = append(parents, p.Parents)
		}
	}
	first, change := pairs[0], "a change to "+own.Name.Table
	switch {
	case owns == nil:
		b.graph.BuildScans = append(b.graph.BuildScans, watch.ScanOf(own, nil))
		b.warn(key, "give both columns one type", "%s.%s (%s) is converted to be compared with %s.%s (%s), so no index on it serves %s",
			own.Name.Table, first.Own.Name, first.Own.Type, parent.Name.Table, first.Parents.Name, first.Parents.Type, building)
	case !indexedAfter(own, fixed, owns):
		b.warnIfUnindexed(key, own, owns, building)
	}
	if parents != nil {
		b.warnIfUnindexed(key, parent, parents, change)
		return
	}
	b.warn(key, "give both columns one collation", "%s.%s has the collation %s and %s.%s has %s, so %s reads the whole of %[4]s",
		own.Name.Table, first.Own.Name, first.Own.Collation, parent.Name.Table, first.Parents.Name, first.Parents.Collation, change)
}

// indexedAfter reports whether some index has one of columns with only fixed ones before it.
func indexedAfter(t *schema.Table, fixed, columns schema.Key) bool {
	return slices.ContainsFunc(t.Indexes, func(index schema.Index) bool {
		at := slices.IndexFunc(index.Columns, func(c *schema.Column) bool { return slices.Contains(columns, c) || !slices.Contains(fixed, c) })
		return at >= 0 && slices.Contains(columns, index.Columns[at])
	})
}

// warnIfUnindexed asks for each index once, since a second CREATE INDEX would fail.
func (b *binder) warnIfUnindexed(key string, t *schema.Table, columns schema.Key, work string) {
	if work == building && !t.Indexed(columns) {
		b.graph.BuildScans = append(b.graph.BuildScans, watch.ScanOf(t, slices.DeleteFunc(slices.Clone(columns), (*schema.Column).Zoned)))
	}
	fix := "run " + t.CreateIndex(columns)
	// checkZoned speaks for the columns that no index can serve.
	if !t.Indexed(columns) && !columns.Zoned() && !b.suggested(fix) {
		b.warn(key, fix, "%s has no index on %s, so %s reads the whole table", t.Name, strings.Join(columns.Names(), ", "), work)
	}
}

func (b *binder) suggested(fix string) bool {
	return slices.ContainsFunc(b.notices, func(f model.Finding) bool { return f.Fix == fix })
}

func checkJoinable(key string, own, parents *schema.Column) error {
	x, y := family(own), family(parents)
	mixed := x == schema.Text && y == schema.Integer || x == schema.Integer && y == schema.Text
	if (schema.Key{own, parents}).UnsupportedColumn() != nil || x != y && !mixed || x == schema.Set || x == schema.Float {
		return model.Mistake(key, "%s (%s) cannot be joined to %s (%s)", own.Name, own.Type, parents.Name, parents.Type).
			Fix("join columns of one type, such as integers or text")
	}
	return nil
}

// family is the same for columns that can be compared with each other.
func family(c *schema.Column) schema.Kind {
	switch c.Kind {
	case schema.Decimal, schema.Bit, schema.Year:
		return schema.Integer
	case schema.Enum:
		return schema.Text
	case schema.Timestamp, schema.Date:
		return schema.Datetime
	case schema.Double:
		return schema.Float
	default:
		return c.Kind
	}
}
