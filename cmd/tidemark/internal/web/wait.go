package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/config"
)

const (
	defaultHTTPWait = 30 * time.Second
	// Waits share their work, so each costs only its connection.
	maxHTTPWaits = 4096
)

// waitQuery is what a request to /v1/wait asks for.
type waitQuery struct {
	index   string
	timeout time.Duration
	options tidemark.WaitOptions
}

// parseWait refuses a query that cannot be read whole. URL.Query would drop an id in silence, and with it that document's failure.
func parseWait(rawQuery string) (waitQuery, error) {
	values, err := url.ParseQuery(rawQuery)
	if err != nil {
		return waitQuery{}, fmt.Errorf("%w; percent-encode each value", err)
	}
	q := waitQuery{index: values.Get("index"), timeout: defaultHTTPWait, options: tidemark.WaitOptions{IDs: values["id"]}}
	if len(values["index"]) > 1 {
		return q, errors.New("a wait names one index, or none for all")
	}
	if text := values.Get("timeout"); text != "" {
		var ok bool
		q.timeout, ok = config.ParseDuration(text)
		if !ok || q.timeout <= 0 {
			return q, fmt.Errorf("timeout %q is not a duration above zero, such as 5s", text)
		}
	}
	if values.Has("skip_embeddings") {
		text := values.Get("skip_embeddings")
		if q.options.SkipEmbeddings, err = strconv.ParseBool(text); err != nil {
			return q, fmt.Errorf("skip_embeddings is %q; give true or false", text)
		}
	}
	return q, q.options.Check(q.index)
}

func (e *endpoints) serveWait(w http.ResponseWriter, r *http.Request) {
	q, err := parseWait(r.URL.RawQuery)
	if err != nil {
		e.reply(w, http.StatusBadRequest, verdict{Error: err.Error()})
		return
	}
	select {
	case e.waits <- struct{}{}:
		defer func() { <-e.waits }()
	default:
		e.reply(w, http.StatusTooManyRequests, verdict{Error: fmt.Sprintf("%d waits are open already", maxHTTPWaits)})
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), q.timeout)
	defer cancel()
	switch err := e.wait(ctx, q.index, q.options); {
	case err == nil:
		e.reply(w, http.StatusOK, verdict{OK: true})
	case model.IsError[*model.ConfigError](err):
		e.reply(w, http.StatusBadRequest, verdict{Error: err.Error()})
	case errors.Is(err, model.ErrPaused), errors.Is(err, tidemark.ErrFailedDocuments):
		e.reply(w, http.StatusConflict, verdict{Error: err.Error()})
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		e.reply(w, http.StatusGatewayTimeout, verdict{Error: fmt.Sprintf("not synced within %s: %s", q.timeout, present.HoldUp(r.Context(), e.node, q.index))})
	default:
		e.reply(w, http.StatusServiceUnavailable, verdict{Error: err.Error()})
	}
}
