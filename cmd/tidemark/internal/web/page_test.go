package web

import (
	"errors"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/config"
	"github.com/tidemark/tidemark/watermark"
)

func TestRowContentsNeedLoopbackOrTheToken(t *testing.T) {
	const here, afar = "127.0.0.1:5000", "192.0.2.1:5000"
	view := healthy()
	view.status.Jobs = []model.JobStatus{{Report: model.Report{Samples: []model.Difference{{Reason: rowContent}}}}}
	for name, c := range map[string]struct {
		token              config.Secret
		from, host, header string
		shown              bool
	}{
		"loopback":                    {"", here, "127.0.0.1:7878", "", true},
		"localhost":                   {"", "[::1]:5000", "localhost", "", true},
		"another host":                {"", afar, "127.0.0.1:7878", "", false},
		"a name pointed at loopback":  {"", here, "example.test:7878", "", false},
		"a proxy on loopback":         {"", here, "127.0.0.1:7878", "X-Forwarded-For: 192.0.2.1", false},
		"another host with the token": {"sesame", afar, "example.test", "Authorization: Bearer sesame", true},
		"loopback without the token":  {"sesame", here, "127.0.0.1:7878", "", false},
	} {
		for _, path := range []string{"/v1/document?index=items&id=1", "/v1/failures", "/v1/failures/documents", "/v1/failures/groups", "/v1/status", "/v1/overview"} {
			r, w := httptest.NewRequest("GET", path, nil), httptest.NewRecorder()
			r.RemoteAddr, r.Host = c.from, c.host
			if name, value, has := strings.Cut(c.header, ": "); has {
				r.Header.Set(name, value)
			}
			handlerFor(view, c.token).ServeHTTP(w, r)
			if shown := strings.Contains(w.Body.String(), rowContent); shown != c.shown {
				t.Errorf("%s, %s: shown is %t: %d %.200s", name, path, shown, w.Code, w.Body)
			}
		}
	}
}

func TestOnlyThePageItselfNeedsNoToken(t *testing.T) {
	handler := handlerFor(healthy(), "sesame")
	for _, path := range []string{"/", "/page.js", "/page.css"} {
		answers(t, handler, "GET "+path, "", 200, "")
	}
	for _, path := range []string{"/metrics", "/v1/history", "/v1/overview", "/v1/failures", "/v1/failures/documents", "/v1/failures/groups", "/v1/document?id=1"} {
		answers(t, handler, "GET "+path, "", 401, "")
		answers(t, handler, "GET "+path, "sesame", 200, "")
		answers(t, handler, "POST "+path, "sesame", 405, "")
	}
}

func TestLagRisesWhileTheStateCannotBeRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const labels = `{index="items",pipeline="shop"} `
		view := healthy()
		handler := handlerFor(view, "")
		answers(t, handler, "GET /metrics", "", 200, "tidemark_lag_seconds"+labels+"0\n")
		answers(t, handler, "GET /metrics", "", 200, "tidemark_stalled"+labels+"0\n")
		view.err = errors.New("refused")
		time.Sleep(90 * time.Second)
		answers(t, handler, "GET /metrics", "", 200, "tidemark_lag_seconds"+labels+"90\n")
		answers(t, handler, "GET /metrics", "", 200, "tidemark_stalled"+labels+"1\n")
		answers(t, handler, "GET /metrics", "", 200, `tidemark_state_readable{pipeline="shop"} 0`)
	})
}

// sampler returns a function that lets one interval pass, and returns the rate that is then sampled.
func sampler(t *testing.T) (*monitor, func(epoch watermark.Epoch, published int64) float64) {
	view := healthy()
	m := &monitor{node: view}
	return m, func(epoch watermark.Epoch, published int64) float64 {
		time.Sleep(sampleInterval)
		view.status.Leader.Epoch, view.status.EventsPublished = epoch, published
		m.sample(t.Context())
		samples := m.history()
		return *samples[len(samples)-1].EventsPerSecond
	}
}

func TestHistoryIsBoundedAndSurvivesANewLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, rateAfter := sampler(t)
		var steady float64
		for i := range int64(2 * samplesKept) {
			steady = rateAfter(1, 200*i)
		}
		afresh := rateAfter(2, 900_000)
		if kept := len(m.history()); steady != 100 || afresh != 0 || kept != samplesKept {
			t.Errorf("rates %v and %v, and %d samples", steady, afresh, kept)
		}
	})
}

func TestASteadyLoadHasASteadyRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, rateAfter := sampler(t)
		var published int64
		// 500 a second in pages of 1,000, which a sample sees one of, none of, or two of.
		for i, pages := range []int64{1, 0, 2, 1, 0, 2, 0, 2, 1, 1, 0, 2, 0, 1, 2, 0, 2, 1, 0, 2} {
			published += 1000 * pages
			if rate := rateAfter(1, published); i >= 7 && (rate < 425 || rate > 575) {
				t.Errorf("sample %d has the rate %v", i, rate)
			}
		}
		for range 8 {
			rateAfter(1, published)
		}
		if rate := rateAfter(1, published); rate != 0 {
			t.Errorf("at rest the rate is %v", rate)
		}
	})
}

func TestLagRisesIfNobodyHasEverLed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := handlerFor(&fixedView{}, "")
		time.Sleep(90 * time.Second)
		answers(t, handler, "GET /metrics", "", 200, `tidemark_lag_seconds{index="items",pipeline="shop"} 90`)
		answers(t, handler, "GET /metrics", "", 200, `tidemark_stalled{index="items",pipeline="shop"} 1`)
	})
}
