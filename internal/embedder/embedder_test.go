package embedder

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/model"
)

var small = model.EmbeddingModel{Embedder: "e", Model: "small"}

type handler func(w http.ResponseWriter, r *http.Request, asked request)

// serve returns a client whose one server has the model small, and takes four texts at a time.
func serve(t *testing.T, o Options, handle handler) *Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked request
		if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
			t.Error(err)
		}
		handle(w, r, asked)
	}))
	t.Cleanup(server.Close)
	o.URL, o.Model, o.BatchSize, o.RequestTimeout = server.URL+"/v1/embeddings"+o.URL, "small", 4, time.Minute
	c := New(map[string]Options{"e": o})
	t.Cleanup(c.Close)
	return c
}

// lengths answers backwards, with the lengths of each text and of the model's name.
func lengths(w http.ResponseWriter, _ *http.Request, asked request) {
	var items []string
	for i, text := range slices.Backward(asked.Input) {
		items = append(items, fmt.Sprintf(`{"index":%d,"embedding":[%d,%d]}`, i, len(text), len(asked.Model)))
	}
	fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(items, ","))
}

func failing(status int, when func(request) bool) handler {
	return func(w http.ResponseWriter, r *http.Request, asked request) {
		if when(asked) {
			http.Error(w, `{"error":{"message":"no"}}`, status)
		} else {
			lengths(w, r, asked)
		}
	}
}

// embed shows each result as the text's length, R for a refusal, or - for none.
func embed(t *testing.T, c *Client, m model.EmbeddingModel, texts string) (shown string, _ *model.EmbedderError) {
	t.Helper()
	results, err := c.Embed(t.Context(), m, strings.Fields(texts))
	for _, result := range results {
		switch {
		case result.Vector != nil:
			shown += fmt.Sprint(result.Vector[0])
		case result.Refusal != "":
			shown += "R"
		default:
			shown += "-"
		}
	}
	fault, isFault := errors.AsType[*model.EmbedderError](err)
	if err != nil && !isFault {
		t.Fatal(err)
	}
	return shown, fault
}

func TestOnlyTheTextToBlameIsRefused(t *testing.T) {
	for _, status := range []int{400, 413, 422, 500} {
		c := serve(t, Options{}, failing(status, func(r request) bool { return slices.Contains(r.Input, "bad") || len(r.Input) > 3 }))
		if got, err := embed(t, c, small, "a bb bad cccc ddddd e"); got != "12R451" || err != nil {
			t.Errorf("%d: %s, %v", status, got, err)
		}
	}
}

func TestAnOutageRefusesNothingAndKeepsWhatCameBefore(t *testing.T) {
	for _, status := range []int{400, 401, 404, 429, 500, 503} {
		requests := 0
		c := serve(t, Options{}, failing(status, func(request) bool { requests++; return requests > 1 }))
		if got, err := embed(t, c, small, "a b c d e f"); got != "1111--" || err == nil {
			t.Errorf("%d: %s, %v", status, got, err)
		}
		requests = 0
		c = serve(t, Options{}, failing(status, func(request) bool { requests++; return requests == 1 }))
		if got, _ := embed(t, c, small, "a"); got == "R" {
			t.Errorf("one %d is taken for a refusal", status)
		}
	}
}

func TestAnswersThatAreNotBelieved(t *testing.T) {
	const first = `{"data":[{"index":0,"embedding":"AACAPwAAAEA="}`
	for answer, want := range map[string]string{
		first + `,{"index":1,"embedding":[3,4]}]}`: "13",
		first + `,{"index":1,"embedding":[0,0]}]}`: "1R",
		first + `]}`:                                    "--",
		first + `,{"embedding":[3,4]}]}`:                "--",
		first + `,{"index":2,"embedding":[3,4]}]}`:      "--",
		first + `,{"index":1,"embedding":[3]}]}`:        "--",
		first + `,{"index":1,"embedding":[3,null]}]}`:   "--",
		first + `,{"index":1,"embedding":[[3],[4]]}]}`:  "--",
		first + `,{"index":1,"embedding":"AACAPwA="}]}`: "--",
		`<html>`: "--",
	} {
		c := serve(t, Options{}, func(w http.ResponseWriter, _ *http.Request, _ request) { fmt.Fprint(w, answer) })
		if got, err := embed(t, c, small, "a b"); got != want || (err != nil) != (want == "--") {
			t.Errorf("%s: %s, %v", answer, got, err)
		}
	}
}

func TestLength(t *testing.T) {
	requests := 0
	c := serve(t, Options{}, failing(400, func(r request) bool { requests++; return r.Dimensions > 0 || r.Format != "" && r.Model == "plain" }))
	for range 2 {
		if length, err := c.Length(t.Context(), small); length != 2 || err != nil || requests != 1 {
			t.Errorf("%d after %d requests, %v", length, requests, err)
		}
	}
	for _, m := range []model.EmbeddingModel{{Embedder: "e", Model: "small", Dimensions: 2}, {Embedder: "e", Model: "plain", Dimensions: 2}} {
		c.servers["e"].Model = m.Model
		if got, err := embed(t, c, m, "a bb"); got != "12" || err != nil {
			t.Errorf("%v: %s, %v", m, got, err)
		}
	}
	c.servers["e"].Model = "small"
	c.Expect(small, 3)
	for _, m := range []model.EmbeddingModel{small, {Embedder: "e", Model: "small", Dimensions: 3}} {
		if got, err := embed(t, c, m, "a"); got != "-" || err == nil || !strings.Contains(err.Fix, "dimensions: 2") {
			t.Errorf("%v: %s, %v", m, got, err)
		}
	}
}

func TestAnOlderModel(t *testing.T) {
	older := model.EmbeddingModel{Embedder: "e", Model: "an older model"}
	if results, err := serve(t, Options{}, lengths).Embed(t.Context(), older, []string{"a"}); err != nil || results[0].Vector[1] != 14 {
		t.Error(results, err)
	}
	c := serve(t, Options{}, func(w http.ResponseWriter, r *http.Request, asked request) {
		asked.Model = "small"
		lengths(w, r, asked)
	})
	for _, m := range []model.EmbeddingModel{older, {Embedder: "gone", Model: older.Model}} {
		if got, err := embed(t, c, m, "a"); got != "-" || err == nil || !strings.Contains(err.Fix, "keep an embedder") {
			t.Errorf("%v: %s, %v", m, got, err)
		}
	}
	if got, err := embed(t, c, model.EmbeddingModel{Embedder: "renamed", Model: "small"}, "a"); got != "1" {
		t.Error(got, err)
	}
}

func TestRetryAfterHoldsBackLaterRequests(t *testing.T) {
	for _, header := range [][2]string{{"Retry-After", "600"}, {"retry-after-ms", "600000"}, {"Retry-After", time.Now().Add(10 * time.Minute).UTC().Format(http.TimeFormat)}} {
		c := serve(t, Options{}, func(w http.ResponseWriter, _ *http.Request, _ request) {
			w.Header().Set(header[0], header[1])
			w.WriteHeader(http.StatusTooManyRequests)
		})
		if _, err := embed(t, c, small, "a"); err == nil || err.RetryAfter < 5*time.Minute || err.RetryAfter > 10*time.Minute {
			t.Fatalf("%v: %+v", header, err)
		}
		synctest.Test(t, func(t *testing.T) {
			start, s := time.Now(), c.servers["e"]
			if err := s.awaitTurn(context.Background(), 1); err != nil || !time.Now().After(start) || time.Now().Before(s.notBefore) {
				t.Errorf("%v: a turn at %v, %v", header, time.Now(), err)
			}
		})
	}
}

func TestRateCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, s := time.Now(), newServer("e", Options{BatchSize: 32, MaxTextsPerSecond: 10})
		for range 6 {
			if err := s.awaitTurn(t.Context(), s.BatchSize); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(start); s.BatchSize != 10 || took != 5*time.Second {
			t.Errorf("6 batches of %d took %s", s.BatchSize, took)
		}
	})
}

func TestProcessesShareTheRateCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, c := time.Now(), New(map[string]Options{"e": {Model: "small", BatchSize: 32, MaxTextsPerSecond: 12}})
		c.ShareRate(3)
		for range 6 {
			if err := c.servers["e"].awaitTurn(t.Context(), c.BatchSize(small)); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(start).Round(time.Millisecond); c.BatchSize(small) != 4 || took != 5*time.Second {
			t.Errorf("6 batches of %d took %s", c.BatchSize(small), took)
		}
	})
}

func TestTheKeyFollowsItsFileAndIsNeverShown(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	o := Options{URL: "?code=hush%2B3", APIKey: "hush1", APIKeyHeader: "api-key"}
	o.Login = login.New(login.Files{Secret: login.NewFile("key", path, []byte("hush1"))}, slog.New(slog.DiscardHandler))
	var status int
	var seen []string
	c := serve(t, o, func(w http.ResponseWriter, r *http.Request, _ request) {
		seen = append(seen, r.Header.Get("Api-Key")+r.Header.Get("Authorization"))
		w.Header().Set("Location", "/elsewhere")
		http.Error(w, fmt.Sprint(r.URL, r.URL.Query(), r.Header), status)
	})
	if err := os.WriteFile(path, []byte("hush2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, status = range []int{200, 307, 401, 404, 503} {
		if _, err := embed(t, c, small, "a"); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%d: %v", status, err)
		}
	}
	if !slices.Equal(seen, slices.Repeat([]string{"hush2"}, 5)) {
		t.Error(seen)
	}
}
