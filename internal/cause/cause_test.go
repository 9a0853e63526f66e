package cause

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestEachCauseIsDocumentedAndAlertedOn(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile("../../" + path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	docs, alerts := read("docs/operations.md"), read("deploy/prometheus/alerts.yaml")
	for _, kind := range Kinds {
		if !strings.Contains(docs, fmt.Sprintf("| `%s` | %s |", kind.Code, kind.Severity)) {
			t.Errorf("the table of causes lacks %s as %s", kind.Code, kind.Severity)
		}
		alerted := strings.Contains(alerts, fmt.Sprintf(`tidemark_cause{code="%s"}`, kind.Code)) && strings.Contains(alerts, kind.Summary)
		if want := kind.Severity == Critical || kind.Severity == Warning; alerted != want {
			t.Errorf("%s has an alert with its summary: %t, want %t", kind.Code, alerted, want)
		}
	}
}
