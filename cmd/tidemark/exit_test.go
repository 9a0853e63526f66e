package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/internal/model"
)

func TestExitStatus(t *testing.T) {
	for want, errs := range [][]error{
		exitDone:       {nil},
		exitFailed:     {errors.New("down"), context.DeadlineExceeded, &model.FatalError{Err: errors.New("newer format")}},
		exitUsage:      {misuse("wrong"), errors.Join(errors.New("down"), fmt.Errorf("plan: %w", misuse("wrong")))},
		exitIncomplete: {errDifferences, model.ErrPaused, fmt.Errorf("items: %w", tidemark.ErrFailedDocuments)},
	} {
		for _, err := range errs {
			if got := exitStatus(err); got != want {
				t.Errorf("exitStatus(%v) = %d, want %d", err, got, want)
			}
		}
	}
}

// inBrokenSetup configures one server, which refuses everything, as all of them.
func inBrokenSetup(t *testing.T, onRequest func()) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		onRequest()
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Cleanup(server.Close)
	t.Chdir(t.TempDir())
	text := fmt.Sprintf("name: shop\nmysql: {url: u@%s/shop}\nelasticsearch: {url: %[1]s}\nhttp: {listen: off}\nindexes: {items: {table: items}}", server.Listener.Addr())
	if err := os.WriteFile("tidemark.yaml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func expect(ctx context.Context, t *testing.T, line string, status int, text string) {
	t.Helper()
	var stdout, stderr strings.Builder
	got := execute(ctx, append([]string{}, strings.Fields(line)...), &stdout, &stderr)
	shown := stderr.String()
	if status == exitDone {
		shown = stdout.String() + shown
	}
	if got != status || !strings.Contains(shown, text) {
		t.Errorf("tidemark %s: status %d, want %d with %q\n%s%s", line, got, status, text, &stdout, &stderr)
	}
}

func TestMisuseIsRefusedBeforeAnyRequest(t *testing.T) {
	var requests atomic.Int64
	inBrokenSetup(t, func() { requests.Add(1) })
	for line, want := range map[string]string{
		"":                               "name a command",
		"stauts":                         "status",
		"jobs":                           "cancel, list, pause, resume",
		"jobs nonsense":                  "nonsense",
		"jobs pause":                     "an ID",
		"failures list nope":             `no index "nope"`,
		"status --nonsense":              "--nonsense",
		"-c absent.yaml status":          "absent.yaml",
		"status -c absent.yaml":          "absent.yaml",
		"run extra":                      "extra",
		"run --role nonsense":            `no role "nonsense"`,
		"run --role sink":                "needs Kafka",
		"run --once --role capture":      "needs Kafka",
		"wait --timeout 5":               "not a duration",
		"wait nope":                      "it has: items",
		"rebuild":                        "the index",
		"rebuild nope":                   "it has: items",
		"rollback nope":                  "it has: items",
		"verify nope --repair":           "it has: items",
		"replay items":                   "--from is missing",
		"replay items --from 1h --to 2h": "reversed",
		"replay items --from 1h --time-zone Mars": "not a time zone",
	} {
		expect(t.Context(), t, line, exitUsage, want)
	}
	if n := requests.Load(); n > 0 {
		t.Errorf("%d requests were made", n)
	}
}

func TestOnlyRunEndsWellWhenInterrupted(t *testing.T) {
	var interrupt atomic.Pointer[context.CancelFunc]
	inBrokenSetup(t, func() { (*interrupt.Load())() })
	for line, status := range map[string]int{"run": exitDone, "run --once": exitFailed, "wait": exitFailed, "rebuild items": exitFailed, "verify": exitFailed} {
		ctx, cancel := context.WithCancel(t.Context())
		interrupt.Store(&cancel)
		expect(ctx, t, line, status, map[int]string{exitDone: "starting", exitFailed: "interrupted"}[status])
	}
}

func TestWaitNamesTheServerThatIsDown(t *testing.T) {
	inBrokenSetup(t, func() {})
	expect(t.Context(), t, "wait --timeout 100ms", exitFailed, "cannot use Elasticsearch at http://127.0.0.1:")
}

func TestVersionNeedsNoConfiguration(t *testing.T) {
	version = "v9.9.9"
	defer func() { version = "" }()
	expect(t.Context(), t, "version", exitDone, "tidemark v9.9.9\n")
	expect(t.Context(), t, "--version", exitDone, "tidemark v9.9.9\n")
}

func TestEveryCommandHasExamplesAndIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	var check func(*cobra.Command)
	check = func(parent *cobra.Command) {
		for _, command := range parent.Commands() {
			if !strings.Contains(command.Example, command.CommandPath()) {
				t.Errorf("%s has no example of itself", command.CommandPath())
			}
			if name := strings.TrimPrefix(command.CommandPath(), "tidemark "); !strings.Contains(string(manual), "`"+name) {
				t.Errorf("the manual lacks %s", name)
			}
			check(command)
		}
	}
	check((&app{}).rootCommand())
}
