package searchproxy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
)

// OmittingReplicas stands in front of the OpenSearch at target. While omit is true, the statistics of
// segment replication list no replica, as they do by themselves before a replica's first copy.
func OmittingReplicas(target *url.URL, omit *atomic.Bool) *httptest.Server {
	engine := httputil.NewSingleHostReverseProxy(target)
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if omit.Load() && strings.HasPrefix(req.URL.Path, "/_cat/segment_replication") {
			fmt.Fprint(w, "[]")
			return
		}
		engine.ServeHTTP(w, req)
	}))
}
