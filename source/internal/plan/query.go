package plan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/source/internal/schema"
)

const (
	parentsAlias = "tidemark_parents"
	ownerAlias   = "tidemark_owner"
	linkAlias    = "tidemark_link"
)

func (s *step) from() string { return s.table.Name.SQL() + " AS " + s.alias }

// owner is the step whose object holds this one's.
func (s *step) owner() *step {
	if s.parent.link {
		return s.parent.parent
	}
	return s.parent
}

// top is the step of an include that joins its owner.
func (s *step) top() *step {
	if s.parent.link {
		return s.parent
	}
	return s
}

func (s *step) joinsIntegers() bool { return s.join.Integers() && s.parentJoin.Integers() }

// reference is the owner's columns by which an include's rows find their place.
// Only integers are matched in Go. Otherwise MySQL joins, and names the owner.
func (s *step) reference() schema.Key {
	switch {
	case s.parent == nil:
		return s.table.Key
	case s.top().joinsIntegers():
		return s.top().parentJoin
	default:
		return s.owner().table.Key
	}
}

// selected lists the fields, then each include's reference, and then, where a
// link table may repeat a row, its key.
func (s *step) selected() string {
	var list []string
	for _, f := range s.fields {
		list = append(list, f.selected)
	}
	for _, include := range s.includes {
		list = append(list, include.reference().Select(s.alias)...)
	}
	if s.mayRepeat() {
		list = append(list, s.table.Key.Select(s.alias)...)
	}
	if len(list) == 0 {
		return ""
	}
	return ", " + strings.Join(list, ", ")
}

// mayRepeat is whether two links can lead from one owner to one row. Links that
// differ as text may still be equal in the collation of the join.
func (s *step) mayRepeat() bool {
	link := s.parent
	if link == nil || !link.link {
		return false
	}
	return !link.joinsIntegers() || !s.joinsIntegers() || !link.table.Unique(slices.Concat(link.join, s.parentJoin))
}

func (s *step) on(alias string, parentColumns []string) string {
	return " ON " + s.pairs().On(s.join.Of(alias), parentColumns)
}

// query returns the SQL for the step's rows that belong to references. Each row
// starts with its reference.
func (s *step) query(references []string) string {
	var selected, from, condition string
	var order []string
	switch {
	case s.parent == nil:
		key := s.table.Key
		selected, from = strings.Join(key.Select(s.alias), ", "), s.from()+s.table.ByKey()
		condition = key.In(key.Of(s.alias), references)
	case !s.parent.link && s.joinsIntegers():
		selected, from = strings.Join(s.join.Of(s.alias), ", "), s.from()
		condition, order = s.join.In(s.join.Of(s.alias), references), s.join.Of(s.alias)
	default:
		selected, from = s.joinedToParents(references)
		condition = "TRUE"
	}
	sql := "SELECT /* tidemark:read */ " + selected + s.selectList + " FROM " + from + " WHERE " + condition
	if s.where != "" {
		sql += " AND " + s.where
	}
	if s.parent == nil || s.single() {
		return sql
	}
	if s.orderBy != "" {
		order = append(order, s.orderBy)
	}
	return sql + " ORDER BY " + strings.Join(append(order, s.table.Key.Order(s.alias, false)), ", ")
}

// joinedToParents hides the parents behind names of our own, so that the
// user's SQL sees the columns of one table only.
func (s *step) joinedToParents(references []string) (selected, from string) {
	key, alias := s.owner().table.Key, ownerAlias
	tables, joined := s.owner().table.Name.SQL()+" AS "+ownerAlias, s.parentJoin.Of(ownerAlias)
	if link := s.parent; link.link {
		linkTable := link.table.Name.SQL() + " AS " + linkAlias
		joined = s.parentJoin.Of(linkAlias)
		if link.joinsIntegers() {
			key, alias, tables = link.join, linkAlias, linkTable
		} else {
			tables += " JOIN " + linkTable + link.on(linkAlias, link.parentJoin.Of(ownerAlias)) +
				link.pairs().Narrowed(link.table, linkAlias, key, references)
		}
	}
	inner := append(key.Select(alias), joined...)
	outer := make([]string, len(inner))
	for i := range inner {
		name := "tidemark_" + strconv.Itoa(i)
		inner[i], outer[i] = inner[i]+" AS "+name, parentsAlias+"."+name
	}
	parents := "(SELECT " + strings.Join(inner, ", ") + " FROM " + tables + " WHERE " + key.In(key.Of(alias), references) + ") AS " + parentsAlias
	from = parents + " JOIN " + s.from() + s.on(s.alias, outer[len(key):])
	if !s.parent.link {
		from += s.pairs().Narrowed(s.table, s.alias, key, references)
	}
	return strings.Join(outer[:len(key)], ", "), from
}
