package main

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/pipeline/config"
)

// serveHTTP serves the endpoints until stop is called.
func (a *app) serveHTTP() (stop func(), err error) {
	listener, err := listen(a.config.HTTP, a.log)
	if listener == nil {
		return func() {}, err
	}
	e := &endpoints{
		node: a.pipeline.Node(), wait: a.pipeline.Wait,
		token: a.config.HTTP.Token, stallAfter: a.config.Tuning.StallAfter, log: a.log,
	}
	// Cancelling the requests lets each wait take its request back from the leader.
	requests, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler:           e.handler(),
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(a.log.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			a.log.Error("HTTP is no longer served", "error", err)
		}
	}()
	return func() {
		cancel()
		grace, end := context.WithTimeout(context.Background(), 3*time.Second)
		defer end()
		if err := server.Shutdown(grace); err != nil {
			a.log.Warn("some HTTP requests were cut off", "error", errors.Join(err, server.Close()))
		}
	}, nil
}

// listen returns nil when nothing is to be served. The default address may be
// taken, since several processes often share a host.
func listen(c config.HTTP, log *slog.Logger) (net.Listener, error) {
	if c.Listen == "" {
		return nil, nil
	}
	listener, err := net.Listen("tcp", c.Listen)
	switch {
	case err != nil && c.Chosen:
		return nil, fmt.Errorf("http.listen: %w; choose another address, or off", err)
	case err != nil:
		log.Warn("going on without HTTP; set http.listen to another address, or to off", "error", err)
		return nil, nil
	}
	log.Info("serving HTTP", "address", listener.Addr().String())
	if address, ok := listener.Addr().(*net.TCPAddr); ok && !address.IP.IsLoopback() && c.Token == "" {
		log.Warn("anyone who can reach that address can read the pipeline's status; set http.token")
	}
	return listener, nil
}

const (
	defaultHTTPWait = 30 * time.Second
	// Every wait is an entry in one stored document, which must stay small.
	maxHTTPWaits = 128
	statusLimit  = 3 * time.Second
)

type endpoints struct {
	node       pipelineView
	wait       func(ctx context.Context, index string) error
	token      config.Secret
	stallAfter time.Duration
	log        *slog.Logger

	waits chan struct{}
	mu    sync.Mutex
	// troubledSince is when the present run of failed health checks began.
	troubledSince time.Time
}

func (e *endpoints) handler() http.Handler {
	e.waits = make(chan struct{}, maxHTTPWaits)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", e.serveHealth)
	mux.HandleFunc("GET /readyz", e.serveReadiness)
	mux.HandleFunc("GET /v1/status", e.guarded(e.serveStatus))
	mux.HandleFunc("GET /v1/wait", e.guarded(e.serveWait))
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
	if err := printJSON(w, body); err != nil {
		e.log.Debug("cannot answer an HTTP request", "error", err)
	}
}

func (e *endpoints) status(r *http.Request) (pipeline.Status, error) {
	ctx, cancel := context.WithTimeout(r.Context(), statusLimit)
	defer cancel()
	status, err := e.node.Status(ctx)
	if err != nil {
		err = fmt.Errorf("cannot read the pipeline's state: %w", err)
	}
	return status, err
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
	status, err := e.status(r)
	problem := ""
	if err != nil {
		problem = err.Error()
	} else if !leads(status) || status.Stalled != "" {
		problem = unready(status, e.node.Aliases())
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
	status, err := e.status(r)
	if err != nil {
		e.replyToProbe(w, r, err.Error())
		return
	}
	e.replyToProbe(w, r, unready(status, e.node.Aliases()))
}

func (e *endpoints) serveStatus(w http.ResponseWriter, r *http.Request) {
	status, err := e.status(r)
	if err != nil {
		e.reply(w, http.StatusServiceUnavailable, verdict{Error: err.Error()})
		return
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
	case exitStatus(err) == exitUsage:
		e.reply(w, http.StatusBadRequest, verdict{Error: err.Error()})
	case exitStatus(err) == exitIncomplete:
		e.reply(w, http.StatusConflict, verdict{Error: err.Error()})
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		e.reply(w, http.StatusGatewayTimeout, verdict{Error: fmt.Sprintf("not synced within %s: %s", timeout, holdUp(r.Context(), e.node))})
	default:
		e.reply(w, http.StatusServiceUnavailable, verdict{Error: err.Error()})
	}
}
