package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/join"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// pairUp finds a join's columns: {own's: parent's}.
func (b *binder) pairUp(key string, own, parent *part, columns map[string]string) (pairs schema.Join, _ error) {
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
		if err := b.checkJoinable(key, pair.Own, pair.Parents); err != nil {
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
	b.warnIfUnindexed(key, own.table, pairs.Own(), "building documents")
	b.warnIfUnindexed(key, parent.table, pairs.Parents(), "a change to "+own.table.Name.Table)
	return pairs, nil
}

func (b *binder) bindJoin(p, parent *part, columns map[string]string) (err error) {
	if p.step.Join, err = b.pairUp(p.key+".join", p, parent, columns); err == nil {
		p.use.JoinTo(parent.use, p.step.Join)
	}
	return err
}

// joinsUniqueKey is whether the step is single for ordinary values. Text that is
// unique can still spell one number in several ways.
func joinsUniqueKey(s *join.Step) bool {
	return s.Table.Unique(s.Join.Own()) && (!s.Parent.Link || joinsUniqueKey(s.Parent))
}

// warnIfUnindexed asks for each index once, since a second CREATE INDEX would fail.
func (b *binder) warnIfUnindexed(key string, t *schema.Table, columns schema.Key, work string) {
	fix := "run " + t.CreateIndex(columns)
	if !t.Indexed(columns) && !slices.ContainsFunc(b.notices, func(f pipeline.Finding) bool { return f.Fix == fix }) {
		b.warn(key, fix, "%s has no index on %s, so %s reads the whole table", t.Name, strings.Join(columns.Names(), ", "), work)
	}
}

func (b *binder) checkJoinable(key string, own, parents *schema.Column) error {
	x, y := family(own), family(parents)
	mixed := x == schema.Text && y == schema.Integer || x == schema.Integer && y == schema.Text
	switch {
	case (schema.Key{own, parents}).Unspellable() != nil || x != y && !mixed || x == schema.Set || x == schema.Float:
		return model.Mistake(key, "%s (%s) cannot be joined to %s (%s)", own.Name, own.Type, parents.Name, parents.Type).
			Fix("join columns of one type, such as integers or text")
	case mixed || own.Collation != parents.Collation:
		b.warn(key, "give both columns one type and collation", "%s and %s differ in type or collation, so the join cannot always use an index", own.Name, parents.Name)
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
