package watch

import "github.com/tidemark/tidemark/internal/model"

// Tally counts the changed rows of each plan's tables. It is apart from StaleSet, because
// a change that makes nothing stale needs no fence. The zero value is empty.
type Tally struct{ plans map[int]model.Work }

// Add adds to a table's counts.
func (t *Tally) Add(plan int, table string, work model.TableWork) {
	if t.plans == nil {
		t.plans = map[int]model.Work{}
	}
	if t.plans[plan] == nil {
		t.plans[plan] = model.Work{}
	}
	t.plans[plan].Add(table, work)
}

// MoveTo empties the tally into changes to so many plans.
func (t *Tally) MoveTo(changes *model.Changes, plans int) {
	for plan, work := range t.plans {
		if changes.Stale == nil {
			changes.Stale = make([]model.Stale, plans)
		}
		changes.Stale[plan].Add(&model.Stale{Work: work})
	}
	t.plans = nil
}
