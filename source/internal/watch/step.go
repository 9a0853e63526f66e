package watch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// OwnRow and ParentRow stand for the aliases of the two rows in a step's predicate. Users' SQL may have no NUL.
const (
	OwnRow    = "\x00o"
	ParentRow = "\x00p"
)

// MaxImageBytes is the size of the largest encoded image that a lookup carries. A row with a larger one is treated as if the log lacked it.
const MaxImageBytes = 8 << 10

// DeadEnd is why a use has no path if the only ones that it leads to have none.
const DeadEnd = "it is joined through a table that has no path"

// Step leads from a row to those rows of a use nearer the root with which it meets a predicate.
type Step struct {
	Parent *Use
	// Predicate is SQL over the columns Own and Parents. Without Parents, a row that meets it leads to every root.
	Predicate    string
	Own, Parents schema.Key
	// Shown is the predicate for people.
	Shown string
	// Sought is the parent's column whose index could serve the step, or nil.
	Sought *schema.Column
	// OwnAbsent and ParentAbsent are set if an outer join can put NULLs in place of that row before the predicate
	// is tested. Any row may displace such NULLs, and no path leads from NULLs, so the predicate is tried on them too.
	OwnAbsent, ParentAbsent bool
	// ToPeers is set if Parent stands for the other rows of the same use, and is in no graph.
	ToPeers bool
}

// PeerStep returns the step to the use's rows that have the same values in some columns. From those, others lead on.
func (u *Use) PeerStep(shared schema.Key, onward []Step) Step {
	return Step{
		Parent: &Use{Path: u.Path, Table: u.Table, Steps: onward}, ToPeers: true, Own: shared, Parents: shared, Sought: shared[0],
		Predicate: strings.Join(lists.Map(shared, func(c *schema.Column) string { return c.Of(OwnRow) + " <=> " + c.Of(ParentRow) }), " AND "),
		Shown:     "that for a row with the same " + strings.Join(shared.Names(), ", "),
	}
}

// And returns the step that two parts of one condition make.
func (s Step) And(other Step) Step {
	s.Predicate, s.Shown = "("+s.Predicate+") AND ("+other.Predicate+")", s.Shown+" AND "+other.Shown
	s.Own, s.Parents = union(s.Own, other.Own), union(s.Parents, other.Parents)
	s.OwnAbsent, s.ParentAbsent = s.OwnAbsent || other.OwnAbsent, s.ParentAbsent || other.ParentAbsent
	return s
}

func union(a, b schema.Key) schema.Key {
	return slices.Concat(a, lists.Filter(b, func(c *schema.Column) bool { return !slices.Contains(a, c) }))
}

func (s Step) on(own, parent string) string {
	return "(" + strings.NewReplacer(OwnRow, own, ParentRow, parent).Replace(s.Predicate) + ")"
}

// Admits reports whether steps can be followed, and lead to fewer than all roots.
func (g *Graph) Admits(ctx context.Context, u *Use, steps []Step) (bool, error) {
	// A poll does not see a row as it was, except for its key.
	if g.Polled && len(union(u.Table.Key, ownColumns(steps))) > len(u.Table.Key) {
		return false, nil
	}
	for _, s := range steps {
		nulls := absentRow(u).besideAbsent(s)
		found, err := conn.Rows(ctx, g.Server, "SELECT /* tidemark:lookup */ 1 FROM "+nulls.tables+" WHERE "+nulls.condition)
		if _, rejected := conn.Rejected(err); rejected { // the statement itself will be tried, and blamed
			return false, nil
		}
		always := len(found) > 0 && (s.OwnAbsent || len(s.Own) == 0) && (s.ParentAbsent || len(s.Parents) == 0)
		if err != nil || always {
			return false, err
		}
	}
	return true, nil
}

func ownColumns(steps []Step) (columns schema.Key) {
	for _, s := range steps {
		columns = union(columns, s.Own)
	}
	return columns
}

// StepTo gives the use its path. A row affects only the roots that one of the steps leads to.
func (u *Use) StepTo(steps []Step) {
	u.Steps, u.Untraced = steps, false
	digest := sha256.New()
	for _, s := range steps {
		if s.ToPeers {
			s.Parent.StepTo(s.Parent.Steps)
		}
		u.Read(s.Own...)
		s.Parent.Read(s.Parents...)
		u.stepsToRoot = max(u.stepsToRoot, s.Parent.Depth()+1)
		fmt.Fprintf(digest, "%q %t %t %q", s.Predicate, s.OwnAbsent, s.ParentAbsent, s.Parent.joinsToRoot())
	}
	// An image means something else once a column has another type.
	for _, c := range ownColumns(steps) {
		fmt.Fprintf(digest, "%q %q %q", c.Name, c.Type, c.Collation)
	}
	// A predicate may hold the value of a variable, which must not be stored.
	u.stepsName = fmt.Sprintf("%s by steps %.12x", u.Path, digest.Sum(nil))
}

// LeadToEveryRoot is StepTo for a use that no predicate ties to the documents.
func (g *Graph) LeadToEveryRoot(u *Use) { u.StepTo([]Step{{Parent: g.Root(), Predicate: "TRUE"}}) }

// ToEveryRoot reports whether each change to the use makes all documents stale.
func (u *Use) ToEveryRoot() bool {
	return len(u.Steps) == 1 && len(u.Steps[0].Own)+len(u.Steps[0].Parents) == 0
}

// top returns the use at which the use's equalities end.
func (u *Use) top() *Use {
	for u.Parent != nil {
		u = u.Parent
	}
	return u
}

// Depth is the most joins and steps between the use and the root.
func (u *Use) Depth() (depth int) {
	for ; u.Parent != nil; u = u.Parent {
		depth++
	}
	return depth + u.stepsToRoot
}

// bySteps finds the documents of a row from its image.
func (u *Use) bySteps() *Effect {
	return &Effect{Columns: ownColumns(u.Steps), Image: !u.ToEveryRoot(), Lookup: &model.Lookup{Step: u.Path, Path: u.joinsToRoot(), EveryRoot: u.ToEveryRoot()}}
}

// describeSteps adds the path from a use that has steps. It ends where they part, since each table has a description of its own.
func describeSteps(d *model.Dependency, u *Use) (next *Use) {
	if u.ToEveryRoot() {
		d.EveryRoot = true
		return nil
	}
	d.Path = append(d.Path, strings.Join(lists.Map(u.Steps, func(s Step) string { return s.Shown }), " OR "))
	var parents []*Use
	for _, s := range u.Steps {
		if len(s.Parents) > 0 && !s.ToPeers && !slices.Contains(parents, s.Parent) {
			parents = append(parents, s.Parent)
		}
	}
	if len(parents) != 1 {
		return nil
	}
	return parents[0]
}
