package web

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/pipeline/config"
)

const (
	defaultHTTPWait = 30 * time.Second
	// Waits share their work, so each costs only its connection.
	maxHTTPWaits = 4096
)

// servedNode is the part of a pipeline.Node that HTTP shows.
type servedNode interface {
	present.Node
	ID() string
	Activity() map[string]pipeline.Activity
	Failures(ctx context.Context, visit func(alias string, failure pipeline.Failure) error) error
	Inspect(ctx context.Context, alias, id string) (pipeline.Inspection, error)
}

type endpoints struct {
	node    servedNode
	name    string
	version string
	// idleLag is the most lag that waiting for the next poll explains.
	idleLag    time.Duration
	kafka      bool
	wait       func(ctx context.Context, index string) error
	token      config.Secret
	stallAfter time.Duration
	log        *slog.Logger

	monitor        *monitor
	waits, lookUps chan struct{}
	mu             sync.Mutex
	// troubledSince is when the present run of failed health checks began.
	troubledSince time.Time
}

func (e *endpoints) handler() http.Handler {
	e.waits, e.lookUps = make(chan struct{}, maxHTTPWaits), make(chan struct{}, maxLookUps)
	e.monitor = &monitor{node: e.node, started: time.Now()}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", servePageFile("page.html"))
	mux.HandleFunc("GET /page.css", servePageFile("page.css"))
	mux.HandleFunc("GET /page.js", servePageFile("page.js"))
	mux.HandleFunc("GET /metrics", e.guarded(e.metricsHandler().ServeHTTP))
	mux.HandleFunc("GET /healthz", e.serveHealth)
	mux.HandleFunc("GET /readyz", e.serveReadiness)
	mux.HandleFunc("GET /v1/status", e.guarded(e.serveStatus))
	mux.HandleFunc("GET /v1/wait", e.guarded(e.serveWait))
	mux.HandleFunc("GET /v1/history", e.guarded(e.serveHistory))
	mux.HandleFunc("GET /v1/failures", e.guarded(e.serveFailures))
	mux.HandleFunc("GET /v1/document", e.guarded(e.serveDocument))
	return mux
}

func (e *endpoints) admits(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return e.token == "" || strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(token), []byte(e.token)) == 1
}

func (e *endpoints) guarded(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !e.admits(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			e.reply(w, http.StatusUnauthorized, verdict{Error: "send http.token in the header `Authorization: Bearer TOKEN`"})
			return
		}
		serve(w, r)
	}
}

// verdict is the body of every answer that is not a status.
type verdict struct {
	OK    bool   `json:"ok"`
	Error string `json:"error,omitempty"`
}

func (e *endpoints) reply(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	if err := present.JSON(w, body); err != nil {
		e.log.Debug("cannot answer an HTTP request", "error", err)
	}
}

// replyToProbe needs no token, but without it gives no reason.
func (e *endpoints) replyToProbe(w http.ResponseWriter, r *http.Request, problem string) {
	switch {
	case problem == "":
		e.reply(w, http.StatusOK, verdict{OK: true})
	case e.admits(r):
		e.reply(w, http.StatusServiceUnavailable, verdict{Error: problem})
	default:
		e.reply(w, http.StatusServiceUnavailable, verdict{})
	}
}

// serveHealth fails on a stall. With no leader or no state nobody can report
// one, so either counts as a stall once it has lasted as long.
func (e *endpoints) serveHealth(w http.ResponseWriter, r *http.Request) {
	status, err := e.monitor.status(r.Context())
	problem := ""
	if err != nil {
		problem = err.Error()
	} else if !present.Leads(status) || status.Stalled != "" {
		problem = present.Unready(status, e.node.Aliases())
	}
	e.mu.Lock()
	if problem == "" {
		e.troubledSince = time.Time{}
	} else if e.troubledSince.IsZero() {
		e.troubledSince = time.Now()
	}
	if status.Stalled == "" && time.Since(e.troubledSince) < e.stallAfter {
		problem = ""
	}
	e.mu.Unlock()
	e.replyToProbe(w, r, problem)
}

func (e *endpoints) serveReadiness(w http.ResponseWriter, r *http.Request) {
	status, err := e.monitor.status(r.Context())
	if err != nil {
		e.replyToProbe(w, r, err.Error())
		return
	}
	e.replyToProbe(w, r, present.Unready(status, e.node.Aliases()))
}

func (e *endpoints) serveStatus(w http.ResponseWriter, r *http.Request) {
	status, err := e.monitor.status(r.Context())
	if err != nil {
		e.reply(w, http.StatusServiceUnavailable, verdict{Error: err.Error()})
		return
	}
	if !e.trusts(r) { // a sample's reason may quote the row
		status.Jobs = slices.Clone(status.Jobs)
		for i := range status.Jobs {
			status.Jobs[i].Report.Samples = nil
		}
	}
	e.reply(w, http.StatusOK, status)
}

func (e *endpoints) serveWait(w http.ResponseWriter, r *http.Request) {
	timeout := defaultHTTPWait
	if text := r.URL.Query().Get("timeout"); text != "" {
		var ok bool
		if timeout, ok = config.ParseDuration(text); !ok || timeout <= 0 {
			e.reply(w, http.StatusBadRequest, verdict{Error: fmt.Sprintf("timeout %q is not a duration above zero, such as 5s", text)})
			return
		}
	}
	select {
	case e.waits <- struct{}{}:
		defer func() { <-e.waits }()
	default:
		e.reply(w, http.StatusTooManyRequests, verdict{Error: fmt.Sprintf("%d waits are open already", maxHTTPWaits)})
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	switch err := e.wait(ctx, r.URL.Query().Get("index")); {
	case err == nil:
		e.reply(w, http.StatusOK, verdict{OK: true})
	case model.IsError[*pipeline.ConfigError](err):
		e.reply(w, http.StatusBadRequest, verdict{Error: err.Error()})
	case errors.Is(err, pipeline.ErrPaused), errors.Is(err, tidemark.ErrFailedDocuments):
		e.reply(w, http.StatusConflict, verdict{Error: err.Error()})
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		e.reply(w, http.StatusGatewayTimeout, verdict{Error: fmt.Sprintf("not synced within %s: %s", timeout, present.HoldUp(r.Context(), e.node))})
	default:
		e.reply(w, http.StatusServiceUnavailable, verdict{Error: err.Error()})
	}
}
