package web

import (
	"context"
	"crypto/subtle"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/pipeline/config"
)

// servedNode is the part of a pipeline.Node that HTTP shows.
type servedNode interface {
	present.Node
	ID() string
	Activity() map[string]pipeline.Activity
	Work(index string) map[string]pipeline.TableWork
	Failures(ctx context.Context, visit func(alias string, failure model.Failure) error) error
	Inspect(ctx context.Context, alias, id string) (model.Inspection, error)
}

type endpoints struct {
	node    servedNode
	name    string
	version string
	// idleLag is the most lag that waiting for the next poll explains.
	idleLag    time.Duration
	kafka      bool
	wait       func(ctx context.Context, index string, options tidemark.WaitOptions) error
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
	mux.HandleFunc("GET /v1/failures/documents", e.guarded(e.serveFailedDocuments))
	mux.HandleFunc("GET /v1/failures/groups", e.guarded(e.serveFailureGroups))
	mux.HandleFunc("GET /v1/overview", e.guarded(e.serveOverview))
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
	// Causes are all that hold, whether or not they fail this request.
	Causes []cause.Cause `json:"causes,omitempty"`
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

// replyToProbe fails with the first cause that fails it. It needs no token, but without it gives no reason.
func (e *endpoints) replyToProbe(w http.ResponseWriter, r *http.Request, causes []cause.Cause, fails func(cause.Cause) bool) {
	code, body := http.StatusOK, verdict{OK: true, Causes: causes}
	if c, failed := lists.Find(causes, fails); failed {
		code, body = http.StatusServiceUnavailable, verdict{Error: c.String(), Causes: causes}
	}
	if !e.admits(r) {
		body = verdict{OK: body.OK}
	}
	e.reply(w, code, body)
}

// serveHealth fails on a stall. What stops the whole pipeline counts as one once it has lasted as long.
func (e *endpoints) serveHealth(w http.ResponseWriter, r *http.Request) {
	status, err := e.monitor.status(r.Context())
	stopped := slices.ContainsFunc(status.Causes, func(c cause.Cause) bool { return c.Severity == cause.Critical && c.Index == "" && c.Server == "" })
	e.mu.Lock()
	if !stopped {
		e.troubledSince = time.Time{}
	} else if e.troubledSince.IsZero() {
		e.troubledSince = time.Now()
	}
	failing := err == nil && status.Stalled != "" || stopped && time.Since(e.troubledSince) >= e.stallAfter
	e.mu.Unlock()
	e.replyToProbe(w, r, status.Causes, func(c cause.Cause) bool { return failing && c.Severity == cause.Critical })
}

func (e *endpoints) serveReadiness(w http.ResponseWriter, r *http.Request) {
	status, _ := e.monitor.status(r.Context()) // an error is among the causes
	e.replyToProbe(w, r, status.Causes, cause.Cause.Unready)
}

func (e *endpoints) serveStatus(w http.ResponseWriter, r *http.Request) {
	status, err := e.monitor.status(r.Context())
	if err != nil {
		e.reply(w, http.StatusServiceUnavailable, verdict{Error: err.Error(), Causes: status.Causes})
		return
	}
	e.reply(w, http.StatusOK, e.shownTo(r, status))
}

// shownTo leaves out the jobs' samples, whose reasons may quote a row, unless the request is trusted.
func (e *endpoints) shownTo(r *http.Request, status pipeline.Status) pipeline.Status {
	if !e.trusts(r) {
		status.Jobs = slices.Clone(status.Jobs)
		for i := range status.Jobs {
			status.Jobs[i].Report.Samples = nil
		}
	}
	return status
}
