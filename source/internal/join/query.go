package join

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/render"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

const (
	parentsAlias  = "tidemark_parents"
	ownerAlias    = "tidemark_owner"
	requiredAlias = "tidemark_required"
)

// derived hides a table behind names of our own, so that the user's SQL beside it
// sees the columns of one table only. It returns the names of the values.
func derived(alias string, values []string, from string) (table string, names []string) {
	selected := make([]string, len(values))
	for i, value := range values {
		name := derivedName(i)
		selected[i], names = value+" AS "+name, append(names, alias+"."+name)
	}
	return "(SELECT " + strings.Join(selected, ", ") + " FROM " + from + ") AS " + alias, names
}

func derivedName(i int) string { return "tidemark_" + strconv.Itoa(i) }

// LinkField is what a step selects for the field of that number in its link table's Node.
func LinkField(i int) string { return parentsAlias + "." + derivedName(i) }

// filter returns the conditions on the step's own rows, each after an AND.
func (s *Step) filter() (conditions string) {
	if s.Where != "" {
		conditions = " AND " + s.Where
	}
	for _, r := range s.Required {
		table, own := derived(requiredAlias, r.Join.Own().Of(r.Alias), r.From()+" WHERE TRUE"+r.filter())
		conditions += " AND EXISTS (SELECT 1 FROM " + table + " WHERE " + r.Join.On(own, r.Join.Parents().Of(s.Alias)) + ")"
	}
	return conditions
}

// selected lists the fields, each include's reference, the reference of the row
// above, and then, where a link table may repeat a row, its key.
func (s *Step) selected() (list []string) {
	list = lists.Map(s.Node.Read(), func(f *render.Field) string { return f.Selected })
	for _, include := range s.Includes {
		list = append(list, include.reference().Select(s.Alias)...)
	}
	if above := s.above(); above != nil {
		list = append(list, above.reference().Select(s.Alias)...)
	}
	if s.mayRepeat() {
		list = append(list, s.Table.Key.Select(s.Alias)...)
	}
	return list
}

// rows returns the step's rows that belong to references, as the FROM and WHERE of a
// query. It also returns the values that encode a row's reference, and its link's order.
func (s *Step) rows(references []string) (from string, reference, order []string) {
	own := s.Join.Own()
	switch {
	case s.Parent == nil && s.Derived != "":
		return s.From() + " WHERE TRUE" + s.filter(), s.Key.Select(s.Alias), nil
	case s.Parent == nil:
		return s.rootRows(s.among(s.Key.Of(s.Alias), references)), s.Key.Select(s.Alias), nil
	case s.Parent.Link:
		return s.throughLink(references)
	case s.Join.Integers():
		return s.From() + " WHERE " + own.InDense(own.Of(s.Alias), references, s.Join.MatchesOne(s.Table)) + s.filter(), own.Of(s.Alias), nil
	}
	key := s.Parent.Table.Key
	owner, names := derived(ownerAlias, slices.Concat(key.Select(ownerAlias), s.Join.Parents().Of(ownerAlias)),
		s.Parent.as(ownerAlias)+" WHERE "+key.In(key.Of(ownerAlias), references))
	on := s.Join.On(own.Of(s.Alias), names[len(key):]) + s.Join.Narrowed(s.Table, s.Alias, key, references)
	return owner + " JOIN " + s.From() + " ON " + on + " WHERE TRUE" + s.filter(), names[:len(key)], nil
}

func (s *Step) rootRows(condition string) string {
	return s.From() + " FORCE INDEX (" + conn.Identifier(s.KeyIndex) + ") WHERE " + condition + s.filter()
}

// rangeQuery is query for a root that is a table, with keys that were neighbours in it.
// Its limit is for the rows that may have come between them since.
func (s *Step) rangeQuery(keys []string, conditions string) string {
	from := s.rootRows(s.Key.Between(s.Alias, keys[0], keys[len(keys)-1])) + conditions
	return s.withKeys(s.selectFrom(s.Key.Select(s.Alias), from), keys) + " LIMIT " + strconv.Itoa(2*len(keys))
}

func (s *Step) selectFrom(reference []string, from string) string {
	return "SELECT /* tidemark:read */ " + strings.Join(slices.Concat(reference, s.selected()), ", ") + " FROM " + from
}

func (s *Step) throughLink(references []string) (from string, reference, order []string) {
	link := *s.Parent
	link.Required = nil // the join below does that work
	from, reference, _ = link.rows(references)
	values, directions := sqltext.SplitOrder(link.OrderBy)
	own := slices.Concat(link.linkFields(), link.linkOrder())
	links, names := derived(parentsAlias, slices.Concat(own, reference, s.Join.Parents().Of(link.Alias), values), from)
	names = names[len(own):]
	reference, joined, order := names[:len(reference)], names[len(reference):][:len(s.Join)], names[len(reference)+len(s.Join):]
	for i := range order {
		order[i] += directions[i]
	}
	return links + " JOIN " + s.From() + " ON " + s.Join.On(s.Join.Own().Of(s.Alias), joined) + " WHERE TRUE" + s.filter(), reference, order
}

// Query returns the SQL for the step's rows that belong to references. Each row
// starts with its reference.
func (s *Step) Query(references []string) string { return s.query(references, "") }

// query takes further conditions, each after an AND.
func (s *Step) query(references []string, conditions string) string {
	from, reference, order := s.rows(references)
	sql := s.withKeys(s.selectFrom(reference, from+conditions), references)
	if s.Parent == nil || s.Single() {
		return sql
	}
	if !s.Parent.Link && s.Join.Integers() { // the index on the join may then give the order
		order = reference
	}
	if s.OrderBy != "" {
		order = append(slices.Clip(order), s.OrderBy+"\n")
	}
	order = append(slices.Clip(order), s.Table.Key.Order(s.Alias, false))
	if link := s.Parent; link.Link {
		for i := range link.linkOrder() {
			order = append(order, LinkField(len(link.Node.Fields)+i))
		}
	}
	return sql + " ORDER BY " + strings.Join(order, ", ")
}

// Each visits the steps that take a query, parents first.
func (s *Step) Each(visit func(*Step)) {
	visit(s)
	if s.Recursion != nil {
		visit(s.above())
	}
	for _, include := range s.Includes {
		include.Each(visit)
	}
}
