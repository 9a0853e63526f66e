package sink

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/format"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/watermark"
)

func TestMain(m *testing.M) {
	code := m.Run()
	if err := testenv.CloseShared(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// rig is a client of a real engine, with names that no other test uses.
type rig struct {
	*Client
	t        *testing.T
	ctx      context.Context
	url      string
	alias    string
	pipeline format.Pipeline
}

func newRig(t *testing.T) *rig {
	t.Helper()
	search, err := testenv.SharedSearch(t.Context())
	must(t, err)
	name, url := "sink"+strings.ToLower(rand.Text()[:10]), search.URL()
	r := &rig{Client: newClient(t, Options{Name: name, URLs: []string{url}}), t: t, ctx: t.Context(), url: url, alias: name + "_items", pipeline: format.Pipeline{Name: name}}
	t.Cleanup(func() {
		var indexes rawjson.Object
		must(t, json.Unmarshal([]byte(r.http("GET", "/"+name+"*,tidemark-"+name+"*?expand_wildcards=all", "")), &indexes))
		for index := range indexes {
			must(t, r.Cluster.DeleteIndex(context.Background(), index))
		}
	})
	return r
}

func newClient(t testing.TB, o Options) *Client {
	t.Helper()
	o.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	c, err := New(o)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

// fake returns a client of a server that answers as it is told to.
func fake(t testing.TB, answer func(path, body string) (int, string)) *Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			t.Error(err)
		}
		status, reply := answer(request.URL.Path, string(body))
		w.WriteHeader(status)
		fmt.Fprint(w, reply)
	}))
	t.Cleanup(server.Close)
	return newClient(t, Options{Name: "shop", URLs: []string{server.URL}})
}

func always(status int, reply string) func(string, string) (int, string) {
	return func(string, string) (int, string) { return status, reply }
}

// http asks the engine directly, and fails the test unless that succeeds.
func (r *rig) http(method, path, body string) string {
	r.t.Helper()
	request, err := http.NewRequest(method, r.url+path, strings.NewReader(body))
	must(r.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(r.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	must(r.t, err)
	if response.StatusCode/100 != 2 {
		r.t.Fatalf("%s %s: %d %s", method, path, response.StatusCode, reply)
	}
	return string(reply)
}

func (r *rig) generation(number int, settings, mappings string) model.Generation {
	return model.Generation{Alias: r.alias, Number: number, Role: model.Live, Definition: definition(settings, mappings)}
}

func definition(settings, mappings string) model.Definition {
	return model.Definition{Selection: model.Selection{Table: "items"}, Settings: json.RawMessage(settings), Mappings: json.RawMessage(mappings)}
}

// index creates the first generation and returns its name.
func (r *rig) index(settings, mappings string, fields ...model.Field) string {
	r.t.Helper()
	g := r.generation(1, settings, mappings)
	must(r.t, r.Cluster.Create(r.ctx, g, fields))
	return g.Index()
}

// store writes events that must all succeed, and makes them searchable.
func (r *rig) store(events ...model.Event) {
	r.t.Helper()
	rejections, err := r.Cluster.Write(r.ctx, events)
	must(r.t, err)
	equal(r.t, rejections, nil)
	must(r.t, r.Cluster.Refresh(r.ctx, []string{events[0].Index}))
}

func (r *rig) describe() []model.IndexInfo {
	r.t.Helper()
	indexes, err := r.Cluster.Describe(r.ctx, r.alias)
	must(r.t, err)
	return indexes
}

func (r *rig) listAll(index string, filter model.Filter, limit int) ([]string, error) {
	var all []string
	for cursor := (model.ListCursor{}); !cursor.Done; {
		ids, next, err := r.Cluster.List(r.ctx, index, filter, cursor, limit)
		if err != nil {
			return nil, err
		}
		all, cursor = append(all, ids...), next
	}
	slices.Sort(all)
	return all, nil
}

func put(index, id string, version watermark.Version, body string) model.Event {
	return model.Event{Op: model.Put, Index: index, ID: id, Version: version, Body: []byte(body)}
}

func del(index, id string, version watermark.Version) model.Event {
	return model.Event{Op: model.Delete, Index: index, ID: id, Version: version}
}

func field(name string, kind model.FieldKind, inner ...model.Field) model.Field {
	return model.Field{Name: name, Kind: kind, Fields: inner}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in: %s", part, text)
		}
	}
}

func misconfigured(t testing.TB, err error, key string, parts ...string) {
	t.Helper()
	mistake, ok := errors.AsType[*model.ConfigError](err)
	if !ok || mistake.Key != key {
		t.Fatalf("got %v, want a ConfigError for %s", err, key)
	}
	contains(t, mistake.Problem, parts...)
}

func fatal(t testing.TB, err error, parts ...string) {
	t.Helper()
	if _, ok := errors.AsType[*model.FatalError](err); !ok {
		t.Fatalf("got %v, want a FatalError", err)
	}
	contains(t, err.Error(), parts...)
}

func temporary(t testing.TB, err error) {
	t.Helper()
	if err == nil || model.NeedsOperator(err) || errors.Is(err, model.ErrConflict) || errors.Is(err, model.ErrNotSearchable) {
		t.Fatalf("got %v, want an error that is tried again", err)
	}
}
