package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

func (p *Plan) bindJoin(s *step, join map[string]string) error {
	key := s.key + ".join"
	if len(join) == 0 {
		return model.Mistake(key, "it is missing").Fix("write {column of %s: column of %s}", s.table.Name.Table, s.parent.table.Name.Table)
	}
	type pair struct{ own, parents *schema.Column }
	var pairs []pair
	for _, name := range slices.Sorted(maps.Keys(join)) {
		own, err := s.column(key, name)
		if err != nil {
			return err
		}
		parents, err := s.parent.column(key, join[name])
		if err != nil {
			return err
		}
		if err := p.checkJoinable(key, own, parents); err != nil {
			return err
		}
		pairs = append(pairs, pair{own, parents})
	}
	// In the order of the parent's key, a join's values can be document ids.
	slices.SortStableFunc(pairs, func(a, b pair) int {
		return slices.Index(s.parent.table.Key, a.parents) - slices.Index(s.parent.table.Key, b.parents)
	})
	for _, pair := range pairs {
		s.join, s.parentJoin = append(s.join, pair.own), append(s.parentJoin, pair.parents)
	}
	s.parent.joined = append(s.parent.joined, s)
	s.use(s.join...)
	s.parent.use(s.parentJoin...)
	for _, c := range s.join {
		s.filtering = s.withSources(s.filtering, generatedFrom(s.table, c))
	}
	p.noticeUnindexed(key, s.table, s.join, "building documents")
	p.noticeUnindexed(key, s.parent.table, s.parentJoin, "a change to "+s.table.Name.Table)
	return nil
}

func (s *step) pairs() schema.Join {
	pairs := make(schema.Join, len(s.join))
	for i, own := range s.join {
		pairs[i] = schema.Pair{Own: own, Parents: s.parentJoin[i]}
	}
	return pairs
}

// single is whether at most one row of the step belongs to a row of its owner.
func (s *step) single() bool {
	var distinguishing schema.Key
	for _, pair := range s.pairs() {
		if pair.Distinguishes() {
			distinguishing = append(distinguishing, pair.Own)
		}
	}
	return s.table.Unique(distinguishing) && (!s.parent.link || s.parent.single())
}

// joinsUniqueKey is whether the step is single for ordinary values. Text that is
// unique can still spell one number in several ways.
func (s *step) joinsUniqueKey() bool {
	return s.table.Unique(s.join) && (!s.parent.link || s.parent.joinsUniqueKey())
}

func (p *Plan) noticeUnindexed(key string, t *schema.Table, columns schema.Key, work string) {
	if !t.Indexed(columns) {
		p.notice(key, createIndex(t, columns), "%s has no index on %s, so %s reads the whole table", t.Name, strings.Join(columns.Names(), ", "), work)
	}
}

func createIndex(t *schema.Table, columns schema.Key) string {
	return fmt.Sprintf("run CREATE INDEX %s ON %s (%s)", conn.Identifier("by_"+columns[0].Name), t.Name.SQL(), strings.Join(columns.Quoted(), ", "))
}

func (p *Plan) checkJoinable(key string, own, parents *schema.Column) error {
	a, b := family(own), family(parents)
	mixed := a == schema.Text && b == schema.Integer || a == schema.Integer && b == schema.Text
	switch {
	case (schema.Key{own, parents}).Unspellable() != nil || a != b && !mixed || a == schema.Set || a == schema.Float:
		return model.Mistake(key, "%s (%s) cannot be joined to %s (%s)", own.Name, own.Type, parents.Name, parents.Type).
			Fix("join columns of one type, such as integers or text")
	case mixed || own.Collation != parents.Collation:
		p.notice(key, "give both columns one type and collation", "%s and %s differ in type or collation, so the join cannot always use an index", own.Name, parents.Name)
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
