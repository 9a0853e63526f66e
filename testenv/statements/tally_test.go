package statements

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/testenv/internal/randomsql"
)

// The bounds of a run, in percent.
const (
	// mostUnsure is of the statements: those that MySQL gives no one result for.
	mostUnsure = 2
	// mostHidden is of the altered results: those with a reconcile or a read of all roots, which would hide a path that is too narrow.
	mostHidden = 45
)

// names are those of the tables, with their database or column, and of the foreign keys.
var names = regexp.MustCompile(`(\w+\.)?\b(folders|owners|labels|items|parts|links|notes)(_ibfk_\d+|\.\w+)?\b`)

// kindOf leaves the names out of a reason.
func kindOf(reason string) string { return names.ReplaceAllString(reason, "…") }

// tally counts what was tested.
type tally struct {
	sync.Mutex
	statements, refused, unsure int
	// pathless counts the statements with a table that has no path, and broad the others with one that leads to all roots.
	pathless, broad int
	// pathlessBy counts statements, and reconciledBy altered results, for each kind of reason.
	pathlessBy, reconciledBy map[string]int
	// full and minimal are by the rounds' row images.
	full, minimal results
	// read and changed count documents, in the rounds that cost their index no reconcile.
	read, changed int
}

// results counts the times that a round altered a statement's result. Of those, some had a reconcile,
// and others read every root though not every document changed.
type results struct{ altered, reconciled, allRead int }

func (r results) String() string {
	return fmt.Sprintf("%d results altered, %s with a reconcile, %s more with a read of all roots", r.altered, share(r.reconciled, r.altered), share(r.allRead, r.altered))
}

func newTally() *tally { return &tally{pathlessBy: map[string]int{}, reconciledBy: map[string]int{}} }

func (t *tally) count(counter *int) {
	t.Lock()
	defer t.Unlock()
	*counter++
}

func (t *tally) countPaths(dependencies []model.Dependency) {
	t.Lock()
	defer t.Unlock()
	kinds, broad := map[string]bool{}, false
	for _, d := range dependencies {
		if d.Reconcile {
			kinds[kindOf(cmp.Or(d.Why, "no reason is given"))] = true
		}
		broad = broad || d.EveryRoot
	}
	for kind := range kinds {
		t.pathlessBy[kind]++
	}
	if len(kinds) > 0 {
		t.pathless++
	} else if broad {
		t.broad++
	}
}

func (t *tally) countRound(round randomsql.Round, spent cost, changed int, roots []string) {
	t.Lock()
	defer t.Unlock()
	if spent.reconciled == "" {
		t.read, t.changed = t.read+len(spent.read), t.changed+changed
	}
	if changed == 0 {
		return
	}
	counts := &t.full
	if round.Minimal {
		counts = &t.minimal
	}
	counts.altered++
	if spent.reconciled != "" {
		counts.reconciled++
		t.reconciledBy[kindOf(spent.reconciled)]++
	} else if changed < len(roots) && !slices.ContainsFunc(roots, func(id string) bool { return !spent.read[id] }) {
		counts.allRead++
	}
}

// judge prints the summary, and fails a run that has proved too little.
func (t *tally) judge(test *testing.T) {
	altered := t.full.altered + t.minimal.altered
	hidden := t.full.reconciled + t.full.allRead + t.minimal.reconciled + t.minimal.allRead
	test.Logf("%d statements: %d refused, %d with two results in MySQL, or none\n"+
		"%s have a table with no path:%s\n"+
		"%s more have a table that leads to all roots\n"+
		"%s of %d altered results had a reconcile or a read of all roots\n"+
		"  with full images: %v\n  with MINIMAL images: %v\nthe reconciles' reasons:%s\n"+
		"without a reconcile, %.2f documents were read for each of %d that changed",
		t.statements, t.refused, t.unsure, share(t.pathless, t.statements), listed(t.pathlessBy, t.statements), share(t.broad, t.statements),
		share(hidden, altered), altered, t.full, t.minimal, listed(t.reconciledBy, altered), float64(t.read)/float64(t.changed), t.changed)
	if t.statements < statementsPerSeed {
		return
	}
	if 100*t.unsure > mostUnsure*t.statements {
		test.Errorf("over %d%% of the statements had no result to compare with", mostUnsure)
	}
	// The share differs too much between seeds to judge by one or two.
	if t.statements >= 3*statementsPerSeed && 100*hidden >= mostHidden*altered {
		test.Errorf("%d%% of the altered results or more had a reconcile or a read of all roots", mostHidden)
	}
}

func share(part, whole int) string {
	return fmt.Sprintf("%d (%.1f%%)", part, 100*float64(part)/float64(max(whole, 1)))
}

// listed gives a line to each kind, the commonest first.
func listed(counts map[string]int, whole int) string {
	var lines strings.Builder
	for _, kind := range slices.SortedFunc(maps.Keys(counts), func(x, y string) int { return cmp.Or(counts[y]-counts[x], cmp.Compare(x, y)) }) {
		fmt.Fprintf(&lines, "\n  %14s  %s", share(counts[kind], whole), kind)
	}
	return lines.String()
}
