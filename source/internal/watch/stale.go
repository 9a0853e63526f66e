package watch

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
)

// StaleSet gathers effects on several plans, counting each value once. The zero
// value is empty.
type StaleSet struct {
	plans []gathered
	// untested are the changes whose effects depend on a RowTest.
	untested map[Change]*Untested
	rows     awaitingRows
	size     int
}

type gathered struct {
	values    map[*Effect]map[string]struct{}
	reconcile string
	// trigger is the first of the reasons that is known to be a table's.
	trigger model.Trigger
	// unlogged is set if some reason for the reconcile is not a change in the log.
	unlogged bool
	repeats  int
	work     model.Work
}

func (s *StaleSet) of(plan int) *gathered {
	for len(s.plans) <= plan {
		s.plans = append(s.plans, gathered{})
	}
	return &s.plans[plan]
}

// Add notes an encoded value of the effect's columns.
func (s *StaleSet) Add(plan int, effect *Effect, value []byte) {
	if effect.Reconcile != "" {
		s.ReconcileFor(plan, model.Trigger{Table: effect.Origin.Table, Reason: effect.Reconcile, Fix: effect.Fix})
		return
	}
	g := s.of(plan)
	if g.values == nil {
		g.values = map[*Effect]map[string]struct{}{}
	}
	values := g.values[effect]
	if values == nil {
		values = map[string]struct{}{}
		g.values[effect] = values
	}
	if _, known := values[string(value)]; !known {
		values[string(value)] = struct{}{}
		s.size += model.ValueWeight(len(value))
	}
}

// RequestReconcile notes that documents of the plan may have changed in ways that the log does not show.
func (s *StaleSet) RequestReconcile(plan int, cause string) {
	s.ReconcileLogged(plan, cause)
	s.of(plan).unlogged = true
}

// ReconcileLogged notes a logged change whose documents cannot be named. That explains any number of deletes.
func (s *StaleSet) ReconcileLogged(plan int, cause string) {
	g := s.of(plan)
	g.reconcile = cmp.Or(g.reconcile, cause)
}

// ReconcileFor is ReconcileLogged for a change to a known table.
func (s *StaleSet) ReconcileFor(plan int, trigger model.Trigger) {
	s.ReconcileLogged(plan, trigger.Reason)
	g := s.of(plan)
	g.trigger = cmp.Or(g.trigger, trigger)
}

// Repeat counts a change that was found before.
func (s *StaleSet) Repeat(plan int) { s.of(plan).repeats++ }

// Merge adds all of other.
func (s *StaleSet) Merge(other *StaleSet) {
	s.mergeUntested(other)
	for plan, g := range other.plans {
		s.ReconcileLogged(plan, g.reconcile)
		s.ReconcileFor(plan, g.trigger)
		s.of(plan).unlogged = s.of(plan).unlogged || g.unlogged
		for effect, values := range g.values {
			for value := range values {
				s.Add(plan, effect, []byte(value))
			}
		}
	}
}

// Forget trades every value for a request to reconcile, to free their memory.
func (s *StaleSet) Forget(cause string) {
	s.admitUntested()
	for plan, g := range s.plans {
		if len(g.values) > 0 {
			clear(g.values)
			s.ReconcileLogged(plan, cause)
		}
	}
	s.size = 0
}

// Size is the number of values, in which a long one counts as several.
func (s *StaleSet) Size() int { return s.size }

// Empty reports whether there is neither a value nor a request to reconcile.
func (s *StaleSet) Empty() bool { return len(s.plans) == 0 && len(s.untested) == 0 }

// Take empties the set, and returns nothing or an entry for each of so many plans.
func (s *StaleSet) Take(plans int) []model.Stale {
	if s.Empty() {
		return nil
	}
	s.admitUntested()
	taken := make([]model.Stale, plans)
	for plan, g := range s.plans {
		stale := &taken[plan]
		stale.ReconcileReason, stale.ReasonLogged, stale.Repeats = g.reconcile, g.reconcile != "" && !g.unlogged, g.repeats
		stale.Work, stale.ReconcileTrigger = g.work, g.trigger
		for effect, set := range g.values {
			values := slices.AppendSeq(make([]string, 0, len(set)), maps.Keys(set))
			for i := 0; effect.Reformat != nil && i < len(values); i++ {
				values[i] = effect.Reformat(values[i])
			}
			switch {
			case effect.Lookup != nil:
				lookup := effect.Lookup.With(values)
				lookup.Table = effect.Origin.Table
				stale.Lookups = append(stale.Lookups, lookup)
			case effect.KeySearch != nil:
				search := *effect.KeySearch
				search.Values, search.Table = values, effect.Origin.Table
				stale.KeySearch = append(stale.KeySearch, search)
			default:
				stale.IDs = append(stale.IDs, values...)
				stale.Origins = append(stale.Origins, slices.Repeat([]model.Origin{effect.Origin}, len(values))...)
			}
		}
	}
	*s = StaleSet{}
	return taken
}

// NeedsReconcile reports whether there is a reconcile requested for any plan.
func (s *StaleSet) NeedsReconcile() bool {
	return slices.ContainsFunc(s.plans, func(g gathered) bool { return g.reconcile != "" })
}
