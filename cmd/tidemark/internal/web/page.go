package web

import (
	"context"
	"embed"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
)

//go:embed page
var pageFiles embed.FS

const (
	failuresShown = 100
	// Each look-up opens connections to MySQL.
	maxLookUps  = 2
	lookUpLimit = 15 * time.Second

	private = "row contents are shown only on loopback, or with http.token"
)

// servePageFile needs no token: the files hold no data.
func servePageFile(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "+
			"base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		http.ServeFileFS(w, r, pageFiles, "page/"+name)
	}
}

// trusts is whether a request may see row contents. Without a token it must be
// from this host and for it: not relayed, nor sent by a page whose name was
// pointed at loopback.
func (e *endpoints) trusts(r *http.Request) bool {
	if e.token != "" {
		return e.admits(r)
	}
	for _, header := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-Ip", "Via"} {
		if r.Header.Get(header) != "" {
			return false
		}
	}
	return isLoopback(r.RemoteAddr) && isLoopback(r.Host)
}

func isLoopback(address string) bool {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	ip, err := netip.ParseAddr(strings.Trim(address, "[]"))
	return strings.EqualFold(address, "localhost") || err == nil && ip.IsLoopback()
}

func (e *endpoints) serveHistory(w http.ResponseWriter, _ *http.Request) {
	e.reply(w, http.StatusOK, struct {
		Version string  `json:"version"`
		Kafka   bool    `json:"kafka"`
		IdleLag float64 `json:"idle_lag_seconds"`
		Samples []point `json:"samples"`
	}{e.version, e.kafka, e.idleLag.Seconds(), e.monitor.history()})
}

func (e *endpoints) serveFailures(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), statusLimit)
	defer cancel()
	failures, enough := []present.ListedFailure{}, errors.New("enough")
	err := e.node.Failures(ctx, func(alias string, f pipeline.Failure) error {
		if !e.trusts(r) { // a server's reason may quote the row
			f.Reason = private
		}
		if failures = append(failures, present.Listed(alias, f)); len(failures) == failuresShown {
			return enough
		}
		return nil
	})
	if err != nil && !errors.Is(err, enough) {
		e.reply(w, http.StatusServiceUnavailable, verdict{Error: "cannot list the failures: " + err.Error()})
		return
	}
	e.reply(w, http.StatusOK, struct {
		Failures []present.ListedFailure `json:"failures"`
	}{failures})
}

func (e *endpoints) serveDocument(w http.ResponseWriter, r *http.Request) {
	if !e.trusts(r) {
		e.reply(w, http.StatusForbidden, verdict{Error: private})
		return
	}
	query := r.URL.Query()
	if !query.Has("id") {
		e.reply(w, http.StatusBadRequest, verdict{Error: "name a document: /v1/document?index=INDEX&id=ID"})
		return
	}
	select {
	case e.lookUps <- struct{}{}:
		defer func() { <-e.lookUps }()
	case <-r.Context().Done():
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), lookUpLimit)
	defer cancel()
	switch inspection, err := e.node.Inspect(ctx, query.Get("index"), query.Get("id")); {
	case err == nil:
		e.reply(w, http.StatusOK, inspection)
	case model.IsError[*pipeline.ConfigError](err):
		e.reply(w, http.StatusBadRequest, verdict{Error: err.Error()})
	default:
		e.reply(w, http.StatusServiceUnavailable, verdict{Error: err.Error()})
	}
}
