package apply

import "github.com/tidemark/tidemark/internal/model"

// Some tables' changes nearly always alter their documents, and fetching those first would only
// slow them. So a fetch is paid for with credit, which each spared write earns many times over.
// Every event earns a little, so that one in fetchCost is still tried.
const (
	fetchCost = 32
	// Comparing goes on while it spares one write in 16.
	spareReward = 16 * fetchCost
	firstCredit = 256 * fetchCost
	maxCredit   = 2000 * fetchCost
)

// budgets has the credit of each table's puts, and of its deletes.
type budgets map[budgetKey]int

type budgetKey struct {
	table string
	op    model.Op
}

func (b budgets) add(e model.Event, amount int) {
	key := budgetKey{e.Origin.Table, e.Op}
	credit, known := b[key]
	if !known {
		credit = firstCredit
	}
	b[key] = min(credit+amount, maxCredit)
}

// spend reports whether there was credit to fetch the event's document.
func (b budgets) spend(e model.Event) bool {
	if b[budgetKey{e.Origin.Table, e.Op}] < fetchCost {
		return false
	}
	b.add(e, -fetchCost)
	return true
}
