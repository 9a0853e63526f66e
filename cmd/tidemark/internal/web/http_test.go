package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/pipeline/config"
)

type fixedView struct {
	status pipeline.Status
	err    error
}

func (v *fixedView) Status(context.Context) (pipeline.Status, error) { return v.status, v.err }

func (v *fixedView) ID() string { return "me" }

func (v *fixedView) Work(string) map[string]pipeline.TableWork {
	return map[string]pipeline.TableWork{"shop.items": {Changes: 1}}
}

func (v *fixedView) Activity() map[string]pipeline.Activity {
	return map[string]pipeline.Activity{"items": {Written: 7}}
}

func (v *fixedView) Failures(_ context.Context, visit func(string, model.Failure) error) error {
	for { // there is no end to them
		if err := visit("items", model.Failure{ID: "1", Reason: "cannot parse " + rowContent}); err != nil {
			return err
		}
	}
}

func (v *fixedView) Inspect(context.Context, string, string) (model.Inspection, error) {
	return model.Inspection{Fields: []model.InspectedField{{MySQL: rowContent}}}, nil
}

const rowContent = "Brass Samovar"

func healthy() *fixedView {
	return &fixedView{status: pipeline.Status{
		Name: "shop", Leader: &pipeline.LeaderStatus{Alive: true},
		Indexes: map[string]pipeline.IndexStatus{"items": {Generations: []pipeline.GenerationStatus{{State: model.Live}}}},
	}}
}

// handlerFor's waits end as the name of their index says.
func handlerFor(view servedNode, token config.Secret) http.Handler {
	wait := func(ctx context.Context, index string, options tidemark.WaitOptions) error {
		if index == "echo" {
			return fmt.Errorf("ids %s, skip %t", strings.Join(options.IDs, "|"), options.SkipEmbeddings)
		}
		if index == "slow" {
			<-ctx.Done()
			return ctx.Err()
		}
		return map[string]error{"unknown": model.Misconfigured("", "no index"), "failing": tidemark.ErrFailedDocuments, "suspended": errors.New("suspended")}[index]
	}
	return (&endpoints{node: view, name: "shop", wait: wait, token: token, stallAfter: time.Minute, log: slog.Default()}).handler()
}

func answers(t *testing.T, handler http.Handler, request, token string, code int, text string) {
	t.Helper()
	method, target, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	handler.ServeHTTP(w, r)
	if w.Code != code || !strings.Contains(w.Body.String(), text) {
		t.Errorf("%s: got %d %s, want %d with %q", request, w.Code, w.Body, code, text)
	}
}

// with gives the view a cause.
func (v *fixedView) with(code cause.Code, alias string) *fixedView {
	c := cause.New(code, time.Now(), "the detail", "the next step").Of(alias)
	v.status.Causes = append(v.status.Causes, c)
	return v
}

func TestEveryRouteShowsTheSameCause(t *testing.T) {
	for _, c := range []struct {
		change            func(*fixedView)
		code              cause.Code
		health, later, up int
	}{
		{func(v *fixedView) { v.with(cause.Stalled, "").status.Stalled = "writing" }, cause.Stalled, 503, 503, 503},
		{func(v *fixedView) { v.with(cause.NoLeader, "") }, cause.NoLeader, 200, 503, 503},
		{func(v *fixedView) { v.with(cause.KafkaUnreachable, "") }, cause.KafkaUnreachable, 200, 503, 503},
		{func(v *fixedView) { v.err = errors.New("refused") }, cause.ClusterUnreachable, 200, 503, 503},
		{func(v *fixedView) { v.err = model.Misconfigured("", "denied") }, cause.StateUnreadable, 200, 503, 503},
		{func(v *fixedView) { v.with(cause.FirstLoad, "items") }, cause.FirstLoad, 200, 200, 503},
		{func(v *fixedView) { v.with(cause.IndexPaused, "items") }, cause.IndexPaused, 200, 200, 503},
		{func(v *fixedView) { v.with(cause.RebuildFailed, "items") }, cause.RebuildFailed, 200, 200, 200},
		{func(v *fixedView) { v.with(cause.IndexUnlisted, "old") }, cause.IndexUnlisted, 200, 200, 200},
	} {
		synctest.Test(t, func(t *testing.T) {
			view := healthy()
			c.change(view)
			handler, code := handlerFor(view, ""), `"code": "`+string(c.code)+`"`
			answers(t, handler, "GET /readyz", "", c.up, code)
			answers(t, handler, "GET /healthz", "", c.health, code)
			answers(t, handler, "GET /v1/overview", "", 200, code)
			answers(t, handler, "GET /metrics", "", 200, `tidemark_cause_since_timestamp_seconds{code="`+string(c.code))
			if c.later != 200 {
				answers(t, handler, "GET /v1/wait?index=slow&timeout=1s", "", 504, "["+string(c.code)+"]")
			}
			time.Sleep(time.Minute)
			answers(t, handler, "GET /healthz", "", c.later, "")
			*view = *healthy()
			answers(t, handler, "GET /healthz", "", 200, "")
		})
	}
}

func TestToken(t *testing.T) {
	view := healthy()
	view.with(cause.Stalled, "").status.Stalled = "writing"
	handler := handlerFor(view, "sesame")
	for _, request := range []string{"GET /v1/status", "GET /v1/wait"} {
		answers(t, handler, request, "", 401, "Bearer")
		answers(t, handler, request, "sesam", 401, "Bearer")
	}
	answers(t, handler, "GET /v1/status", "sesame", 200, `"name": "shop"`)
	answers(t, handler, "POST /v1/status", "sesame", 405, "")
	answers(t, handler, "GET /readyz", "", 503, "{\n  \"ok\": false\n}")
	answers(t, handler, "GET /readyz", "sesame", 503, "stalled")
}

func TestHTTPWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := handlerFor(healthy(), "")
		answers(t, handler, "GET /v1/wait?timeout=soon", "", 400, "not a duration")
		answers(t, handler, "GET /v1/wait?index=unknown", "", 400, "no index")
		answers(t, handler, "GET /v1/wait?index=failing", "", 409, "failed documents")
		answers(t, handler, "GET /v1/wait?index=suspended", "", 503, "suspended")
		answers(t, handler, "GET /v1/wait?index=echo&id=a,b&id=c%3Bd&skip_embeddings=true", "", 503, "ids a,b|c;d, skip true")
		answers(t, handler, "GET /v1/wait?index=echo&id=1&id=c;d", "", 400, "percent-encode")
		answers(t, handler, "GET /v1/wait?index=echo&id=1&id=100%", "", 400, "percent-encode")
		answers(t, handler, "GET /v1/wait?index=echo&id=", "", 400, "is empty")
		answers(t, handler, "GET /v1/wait?id=1", "", 400, "needs their index")
		answers(t, handler, "GET /v1/wait?index=echo&index=failing", "", 400, "one index")
		answers(t, handler, "GET /v1/wait?skip_embeddings=please", "", 400, "true or false")
		for range maxHTTPWaits {
			go answers(t, handler, "GET /v1/wait?index=slow&timeout=5s", "", 504, "not synced within 5s")
		}
		synctest.Wait()
		answers(t, handler, "GET /v1/wait", "", 429, "open already")
		time.Sleep(6 * time.Second)
		answers(t, handler, "GET /v1/wait", "", 200, `"ok": true`)
	})
}

func TestATakenAddressIsAnErrorOnlyIfChosen(t *testing.T) {
	taken := httptest.NewServer(http.NotFoundHandler())
	defer taken.Close()
	var log strings.Builder
	for _, chosen := range []bool{true, false} {
		listener, err := listen(config.HTTP{Listen: taken.Listener.Addr().String(), Chosen: chosen}, slog.New(slog.NewTextHandler(&log, nil)))
		if warned := strings.Contains(log.String(), "without HTTP"); listener != nil || (err != nil) != chosen || warned == chosen {
			t.Errorf("chosen %v: listener %v, error %v, log %q", chosen, listener, err, &log)
		}
	}
}
