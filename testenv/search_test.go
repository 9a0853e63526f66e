//go:build full

package testenv_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv"
)

func TestSearchLifeCycle(t *testing.T) {
	t.Parallel()
	search, err := testenv.StartSearch(t.Context(), testenv.SearchOptions{Settings: map[string]string{"cluster.name": "chosen"}})
	must(t, err)
	closeLater(t, search)

	expect := func(method, path, body, want string) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), method, search.URL()+path, strings.NewReader(body))
		must(t, err)
		request.Header.Set("Content-Type", "application/json")
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		defer response.Body.Close()
		got, err := io.ReadAll(response.Body)
		must(t, err)
		if !strings.Contains(string(got), want) {
			t.Fatalf("%s %s: %s, want %s in it", method, path, got, want)
		}
	}
	expect("GET", "/_cluster/health", "", `"cluster_name":"chosen"`)
	expect("PUT", "/things/_doc/1", `{"name":"kept"}`, `"result":"created"`)
	expect("PUT", "/_snapshot/backups", `{"type":"fs","settings":{"location":"backups"}}`, `"acknowledged":true`)
	expect("PUT", "/_snapshot/backups/first?wait_for_completion=true", "", `"state":"SUCCESS"`)
	checkLifeCycle(t, search, func() { expect("GET", "/things/_doc/1", "", `"name":"kept"`) })
}
