// Package join is the reads of documents: which queries give the rows of some roots.
// A batch takes one query for each include.
package join

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/render"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// Step is one table's rows in a document.
type Step struct {
	Table *schema.Table
	// Derived is the statement whose result Table describes, or "".
	Derived string
	// Session is what the user's SQL needs of the session for the step's query.
	Session conn.Override
	// Alias is the table's own name, so that users' SQL may qualify columns with it.
	Alias string
	// Parent is nil for the root. It is the link table of a many-to-many include.
	Parent *Step
	Join   schema.Join
	Link   bool
	// Where and OrderBy are the user's SQL, or "".
	Where, OrderBy string
	// Subqueries is set if the user's SQL for the step reads tables.
	Subqueries bool

	// Node is nil for a link table, unless it has fields. The step below it selects those, as LinkField.
	Node *render.Node
	// Includes has a step for each of Node's children.
	Includes []*Step
	// Required are the steps that must have a match. Their Parent is this one.
	Required []*Step
	// Recursion joins a row's parent in its tree to the row. It is nil unless Node has ancestors.
	Recursion schema.Join

	// Key names the root's rows, and KeyIndex is the index on it.
	Key      schema.Key
	KeyIndex string
}

// From is the table with its alias, in SQL.
func (s *Step) From() string { return s.as(s.Alias) }

func (s *Step) as(alias string) string {
	if s.Derived != "" {
		return "(" + s.Derived + ") AS " + alias
	}
	return s.Table.Name.SQL() + " AS " + alias
}

// withKeys fills the lists of keys in a query. Only one whose references are the root's keys has any.
func (s *Step) withKeys(sql string, references []string) string {
	for s.Parent != nil {
		s = s.Parent
	}
	return sqltext.FillKeys(sql, func(operands []string) string { return s.among(operands, references) })
}

// among is the condition that the operands are one of the root's keys. It is never an equality beside
// the user's joins: MySQL would take the root's row for a constant, and it gets some of them wrong then.
func (s *Step) among(operands, keys []string) string {
	if s.Derived == "" && !s.Subqueries && s.Key.Integers() {
		return s.Key.InDense(operands, keys, true)
	}
	// Keys of several columns are equalities with OR between them. MySQL makes one of those that its collation finds equal.
	mayBeOne := len(keys) == 1 || len(s.Key) > 1 && !s.Key.Integers()
	first := slices.IndexFunc(keys, func(key string) bool { return s.Key.Literals(key) != nil })
	if !mayBeOne || s.Derived == "" && !s.Subqueries || first < 0 {
		return s.Key.In(operands, keys)
	}
	var conditions []string
	for i, literal := range s.Key.Literals(keys[first]) {
		conditions = append(conditions, operands[i]+" IN ("+literal+","+literal+")")
	}
	if len(keys) == 1 {
		return strings.Join(conditions, " AND ")
	}
	return "(" + strings.Join(conditions, " AND ") + " OR " + s.Key.In(operands, keys[first+1:]) + ")"
}

// top is the step of an include that joins its owner.
func (s *Step) top() *Step {
	if s.Parent.Link {
		return s.Parent
	}
	return s
}

// owner is the step whose object holds this one's.
func (s *Step) owner() *Step { return s.top().Parent }

// Single reports whether at most one row of the step belongs to a row of its owner.
func (s *Step) Single() bool {
	return s.Join.MatchesOne(s.Table) && (!s.Parent.Link || s.Parent.Single())
}

// reference is the owner's columns by which an include's rows find their place.
// Only integers are matched in Go. Otherwise MySQL joins, and names the owner.
func (s *Step) reference() schema.Key {
	switch {
	case s.Parent == nil:
		return s.Key
	case s.top().Join.Integers():
		return s.top().Join.Parents()
	default:
		return s.owner().Table.Key
	}
}

// DateInReference returns a column with a date among those whose values the step's query lists, or nil.
func (s *Step) DateInReference() *schema.Column {
	return lists.First(s.reference(), func(c *schema.Column) bool { return c.Kind == schema.Date || c.TellsTime() })
}

// above is the step that reads the parents of this one's rows in their tree, or nil.
func (s *Step) above() *Step {
	if s.Recursion == nil {
		return nil
	}
	above := *s
	above.Parent, above.Join = s, s.Recursion
	return &above
}

// mayRepeat is whether two links can lead from one owner to one row. Links that
// differ as text may still be equal in the collation of the join. A link with fields of its own is no repeat.
func (s *Step) mayRepeat() bool {
	link := s.Parent
	if link == nil || !link.Link || len(link.linkFields()) > 0 {
		return false
	}
	return !link.Join.Integers() || !s.Join.Integers() || !link.Table.Unique(slices.Concat(link.Join.Own(), s.Join.Parents()))
}

// linkFields returns what a link table selects for the objects of the step below it.
func (s *Step) linkFields() []string {
	if s.Node == nil {
		return nil
	}
	return lists.Map(s.Node.Fields, func(f *render.Field) string { return f.Selected })
}

// linkOrder returns values that give a fixed order to links with fields that lead to one row.
func (s *Step) linkOrder() []string {
	fields := s.linkFields()
	if len(fields) > 0 && len(s.Table.Key) > 0 {
		return s.Table.Key.Of(s.Alias)
	}
	return lists.Map(fields, func(selected string) string { return "CAST(" + selected + " AS BINARY)" })
}
