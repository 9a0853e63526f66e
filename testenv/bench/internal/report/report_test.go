package report

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

const root = "../../../.."

func TestDocumentationIsMadeFromTheCommittedResults(t *testing.T) {
	results, err := Read(filepath.Join(root, resultsFile))
	if err != nil {
		t.Fatal(err)
	}
	files, err := results.documents(root)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, err := os.ReadFile(filepath.Join(root, name)); err != nil {
			t.Error(err)
		} else if string(got) != want {
			t.Errorf("%s does not match %s; run make bench-docs", name, resultsFile)
		}
	}
}

// catchUps is a run of three rounds. Its turns alternate between Tidemark and the ceiling, and take these times.
func catchUps(seconds ...float64) Run {
	run := Run{Options: Options{Rows: 12_000, Rounds: 3}}
	for i, s := range seconds {
		run.Turns = append(run.Turns, Turn{Trial: []string{"backlog/ours", "backlog/ceiling"}[i%2], Rows: 12_000, Seconds: s})
	}
	return run
}

func TestARowComesFromOneRun(t *testing.T) {
	whole, cutShort := catchUps(4, 2, 12, 3, 3, 1), catchUps(6, 6, 1)
	const wholeRow = "| 3,000/s | 6,000/s, ceiling | 0.5 | 0.25 to 0.5 |"
	for name, c := range map[string]struct {
		runs []Run
		want []string
	}{
		"medians, and the ratio of each round": {[]Run{whole}, []string{wholeRow}},
		"a later run replaces it":              {[]Run{catchUps(1, 1, 1, 1, 1, 1), whole}, []string{wholeRow}},
		"an interrupted run does not":          {[]Run{whole, cutShort}, []string{wholeRow}},
		"nor one without the reference":        {[]Run{whole, catchUps(1)}, []string{wholeRow}},
		"an interrupted run alone says so":     {[]Run{cutShort}, []string{"2,000/s, ceiling", "`catch-up` (only 1 of the rounds)"}},
		"an unknown server is not a zero":      {[]Run{whole}, []string{"| Catch-up on distinct rows | 0 | not measured |"}},
	} {
		t.Run(name, func(t *testing.T) {
			results := Results{c.runs}
			for _, want := range c.want {
				if got := results.Tables(); !strings.Contains(got, want) {
					t.Errorf("no %q in\n%s", want, got)
				}
			}
			if kept := len(results.current().Runs); kept != 1 {
				t.Errorf("%d runs would be published, want 1", kept)
			}
		})
	}
}

func TestARowNamesItsWorstShortfall(t *testing.T) {
	run := catchUps(4, 2, 12, 3, 3, 1)
	run.Turns[0].Caveat = "it did most"
	run.Turns[2].Caveat, run.Turns[2].Rows = "it did half", 6000
	got := Results{[]Run{run}}.Tables()
	if want := " (at worst, it did half) |"; !strings.Contains(got, want) || strings.Contains(got, "did most") {
		t.Errorf("want only %q in\n%s", want, got)
	}
}

func TestOneReconcileInThreeTurnsShows(t *testing.T) {
	run := Run{Options: Options{LargeRows: 50_000, Rounds: 3}}
	for _, reconciles := range []int{0, 1, 0} {
		run.Turns = append(run.Turns,
			Turn{Trial: "site/tenth", Changed: 100, IndexWrites: 100, P99: 20},
			Turn{Trial: "site/ours", Changed: 100, IndexWrites: 100 + 60*reconciles, P99: 30, Reconciles: reconciles})
	}
	const want = "| Content site | 5,000 | 0 | 1 | 20 ms |  |\n| Content site | 50,000 | 1 | 1.2 | 30 ms | 1.5 |\n"
	if got := (Results{[]Run{run}}).Tables(); !strings.Contains(got, want) {
		t.Errorf("no %q in\n%s", want, got)
	}
}

func TestSavedResultsReadTheSame(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), "results.json"), Results{[]Run{catchUps(4, 2)}}
	want.Runs[0].Options.ConfigExtra = `{"trial": 1, "options": 2}`
	if err := want.Save(path); err != nil {
		t.Fatal(err)
	}
	if got, err := Read(path); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v; want %+v", got, err, want)
	}
	if err := os.WriteFile(path, []byte(`{"format": 3}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path); err == nil || !strings.Contains(err.Error(), "format 3") {
		t.Errorf("a newer format gave %v", err)
	}
}

func TestPartialResultsAreNotPublished(t *testing.T) {
	err := Results{[]Run{catchUps(4, 2)}}.Publish(t.TempDir())
	if err == nil || !strings.Contains(err.Error(), "-scenarios load,verify,") || strings.Contains(err.Error(), "catch-up") {
		t.Errorf("got %v, want the missing scenarios named", err)
	}
}
