package sink

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

// Shards share sequence numbers, so a page of all of them can end among equal ones.
func TestListWithHiddenShardsGivesEachDocumentOnce(t *testing.T) {
	r := newRig(t)
	index := r.index(`{"number_of_shards": 4}`, "")
	var ids []string
	var events []model.Event
	for i := range 20 {
		ids = append(ids, fmt.Sprintf("%02d", i))
		events = append(events, put(index, ids[i], 1, "{}"))
	}
	r.store(events...)

	target, err := url.Parse(r.url)
	must(t, err)
	var serverless atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case strings.HasSuffix(request.URL.Path, "/_settings"):
			fmt.Fprint(w, "{}")
		case request.URL.Path == "/" && serverless.Load():
			fmt.Fprint(w, `{"version":{"build_flavor":"serverless"}}`)
		default:
			proxy.ServeHTTP(w, request)
		}
	}))
	defer server.Close()
	hidden := &rig{Client: newClient(t, Options{Name: r.pipeline.Name, URLs: []string{server.URL}}), ctx: r.ctx}
	_, err = hidden.listAll(index, model.Filter{}, 5)
	temporary(t, err) // only Serverless may leave them out

	serverless.Store(true)
	hidden.Client = newClient(t, Options{Name: r.pipeline.Name, URLs: []string{server.URL}})
	for _, limit := range []int{1, 3, 6, 20} {
		listed, err := hidden.listAll(index, model.Filter{}, limit)
		must(t, err)
		equal(t, listed, ids)
	}
}
