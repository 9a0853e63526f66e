package web

import (
	"context"
	"embed"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
)

//go:embed page
var pageFiles embed.FS

const (
	failuresShown   = 100
	failuresGrouped = 10_000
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
	return login.IsLoopback(r.RemoteAddr) && login.IsLoopback(r.Host)
}

func (e *endpoints) serveHistory(w http.ResponseWriter, _ *http.Request) {
	e.reply(w, http.StatusOK, struct {
		Version string  `json:"version"`
		Kafka   bool    `json:"kafka"`
		IdleLag float64 `json:"idle_lag_seconds"`
		Samples []point `json:"samples"`
	}{e.version, e.kafka, e.idleLag.Seconds(), e.monitor.history()})
}

// serveOverview gives the page all that it shows at each refresh. It answers even if the state cannot be read.
func (e *endpoints) serveOverview(w http.ResponseWriter, r *http.Request) {
	status, err := e.monitor.status(r.Context())
	status.Name, status.Causes = e.name, present.FoldCauses(status)
	progress := map[string]present.Progress{}
	for _, job := range status.Jobs {
		progress[job.ID] = present.ProgressOf(job)
	}
	e.reply(w, http.StatusOK, struct {
		// Time lets the page tell ages whatever its own clock says.
		Time     time.Time        `json:"time"`
		Version  string           `json:"version"`
		Kafka    bool             `json:"kafka"`
		Headline present.Headline `json:"headline"`
		// LastKnown is set if the status, but for its first cause, is an earlier one.
		LastKnown bool                        `json:"last_known"`
		Status    pipeline.Status             `json:"status"`
		Tables    []present.Tables            `json:"tables"`
		Paces     map[string]pace             `json:"paces"`
		Progress  map[string]present.Progress `json:"progress"`
		Samples   []point                     `json:"samples"`
	}{time.Now(), e.version, e.kafka, present.HeadlineOf(status), err != nil, e.shownTo(r, status), present.TablesOf(status), e.monitor.paces(status.Jobs), progress, e.monitor.history()})
}

// firstFailures answers the request itself if it fails.
func (e *endpoints) firstFailures(w http.ResponseWriter, r *http.Request, limit int) (_ []present.ListedFailure, ok bool) {
	ctx, cancel := context.WithTimeout(r.Context(), lookUpLimit)
	defer cancel()
	failures, enough := []present.ListedFailure{}, errors.New("enough")
	err := e.node.Failures(ctx, func(alias string, f model.Failure) error {
		if !e.trusts(r) { // a server's reason may quote the row
			f.Reason = private
		}
		failures = append(failures, present.Listed(alias, f))
		if len(failures) == limit {
			return enough
		}
		return nil
	})
	if err != nil && !errors.Is(err, enough) {
		e.reply(w, http.StatusServiceUnavailable, verdict{Error: "cannot list the failures: " + err.Error()})
		return nil, false
	}
	return failures, true
}

func (e *endpoints) serveFailures(w http.ResponseWriter, r *http.Request) {
	if failures, ok := e.firstFailures(w, r, failuresShown); ok {
		e.reply(w, http.StatusOK, struct {
			Failures []present.ListedFailure `json:"failures"`
		}{failures})
	}
}

func (e *endpoints) serveFailedDocuments(w http.ResponseWriter, r *http.Request) {
	if failures, ok := e.firstFailures(w, r, failuresGrouped); ok {
		e.reply(w, http.StatusOK, struct {
			Documents []present.FailedDocument `json:"documents"`
			// Partial is set if there may be more.
			Partial bool `json:"partial"`
		}{present.FailedDocuments(failures), len(failures) == failuresGrouped})
	}
}

func (e *endpoints) serveFailureGroups(w http.ResponseWriter, r *http.Request) {
	failures, ok := e.firstFailures(w, r, failuresGrouped)
	if !ok {
		return
	}
	status, _ := e.monitor.status(r.Context()) // the last known one will do for the generations' states
	groups := present.GroupFailures(failures, status)
	e.reply(w, http.StatusOK, struct {
		Groups []present.FailureGroup `json:"groups"`
		// Partial is set if there may be more.
		Partial bool `json:"partial"`
	}{groups[:min(len(groups), failuresShown)], len(groups) > failuresShown || len(failures) == failuresGrouped})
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
	alias, id := query.Get("index"), query.Get("id")
	found, err := e.node.Inspect(ctx, alias, id)
	// Spaces can be part of an id, so they are dropped only if it has no row with them.
	if trimmed := strings.TrimSpace(id); err == nil && query.Get("trim") == "true" && found.Verdict == "absent" && found.Filter == "" && trimmed != id {
		id = trimmed
		found, err = e.node.Inspect(ctx, alias, id)
	}
	switch {
	case err == nil:
		status, _ := e.monitor.status(ctx) // an error is among the causes
		code := http.StatusOK
		if found.Verdict == model.Unknown {
			code = http.StatusServiceUnavailable
		}
		e.reply(w, code, present.Explain(found, status, alias, id))
	case model.IsError[*model.ConfigError](err):
		e.reply(w, http.StatusBadRequest, verdict{Error: err.Error()})
	default:
		e.reply(w, http.StatusServiceUnavailable, verdict{Error: err.Error()})
	}
}
