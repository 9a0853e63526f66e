package watch

import (
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// ScanOf returns the scan of a table that an index on the columns would spare. With no columns, none would.
func ScanOf(t *schema.Table, columns schema.Key) model.TableScan {
	scan := model.TableScan{Table: t.Name.String()}
	if len(columns) > 0 {
		scan.CreateIndex = t.CreateIndex(columns)
	}
	return scan
}

// scansOf returns the tables that a change to a use has read whole: on any of its ways to the root, and then for the documents.
func (g *Graph) scansOf(changed *Use) (scans []model.TableScan) {
	if changed.Untraced {
		return nil
	}
	seek := func(t *schema.Table, columns schema.Key) {
		if !t.Indexed(columns) {
			scans = appendNew(scans, ScanOf(t, columns))
		}
	}
	reached := []*Use{changed}
	for at := 0; at < len(reached); at++ {
		u := reached[at]
		if u.Recursion != nil && u != changed {
			seek(u.Table, u.Recursion.Sought())
		}
		if u.Tree != nil {
			seek(u.Tree.Table, schema.Key{u.Tree.From})
		}
		if u.Parent != nil {
			seek(u.Parent.Table, u.LastJoin().Sought())
			reached = appendNew(reached, u.Parent)
		}
		for _, s := range u.Steps {
			switch {
			case len(s.Parents) == 0:
				continue
			case s.Sought == nil || s.Sought.Kind == schema.JSON:
				seek(s.Parent.Table, nil)
			default:
				seek(s.Parent.Table, schema.Key{s.Sought})
			}
			reached = appendNew(reached, s.Parent)
		}
	}
	return appendNew(scans, g.BuildScans...)
}

// cascadesInto returns the tables whose cascades into a use cost more than its own path.
func (g *Graph) cascadesInto(u *Use) (costs []model.Cascade) {
	if u.Untraced || g.cascadesLogged {
		return nil
	}
	// Where several foreign keys lead from one table, the higher cost counts.
	note := func(from *schema.Table, reconcile bool) {
		at := slices.IndexFunc(costs, func(c model.Cascade) bool { return c.From == from.Name.String() })
		if at < 0 {
			costs = append(costs, model.Cascade{From: from.Name.String(), Reconcile: reconcile})
		} else if reconcile {
			costs[at].Reconcile = true
		}
	}
	for _, w := range u.cascadeWatches {
		if w.onlyReconciles() || w.Old[0].KeySearch != nil {
			note(w.Table, w.onlyReconciles())
		}
	}
	for _, c := range g.chains {
		for _, h := range c.hops {
			if c.use == u && (h.below != nil || g.byForeignKey(u, h.fk, h.referenced) == nil) {
				note(h.table, false)
			}
		}
	}
	return costs
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
