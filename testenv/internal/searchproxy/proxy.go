// Package searchproxy stands between the product and a real search engine. It
// records every document write, and holds, cuts or fails those that a test picks.
package searchproxy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Proxy is an HTTP proxy on a loopback port.
type Proxy struct {
	target, stateIndex string
	server             *httptest.Server
	transport          *http.Transport
	requests           atomic.Int64

	mu     sync.Mutex
	rules  []armedRule
	writes []Write
	// fetches counts how often each id was asked for, outside the state index.
	fetches map[string]int
	errs    []error
}

// Start proxies the engine at target. Writes to stateIndex are bookkeeping, not
// documents, and pass unrecorded.
func Start(target, stateIndex string) *Proxy {
	p := &Proxy{target: target, stateIndex: stateIndex, fetches: map[string]int{}, transport: &http.Transport{MaxIdleConnsPerHost: 16}}
	p.server = httptest.NewServer(http.HandlerFunc(p.serve))
	return p
}

// URL is what the product is given in place of the engine's own.
func (p *Proxy) URL() string { return p.server.URL }

// Writes returns the document writes that the engine has answered, in that order.
func (p *Proxy) Writes() []Write {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.writes)
}

// Requests counts the requests of every kind so far.
func (p *Proxy) Requests() int64 { return p.requests.Load() }

// Close stops the proxy and reports any traffic that it could not understand.
func (p *Proxy) Close() error {
	p.server.CloseClientConnections()
	p.server.Close()
	p.transport.CloseIdleConnections()
	p.mu.Lock()
	defer p.mu.Unlock()
	return errors.Join(p.errs...)
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// errCut ends a request with a closed connection.
var errCut = errors.New("connection cut")

func (p *Proxy) serve(w http.ResponseWriter, req *http.Request) {
	p.requests.Add(1)
	res, err := p.answer(req)
	if err == nil {
		maps.Copy(w.Header(), res.header)
		w.Header().Del("Content-Length")
		w.WriteHeader(res.status)
		_, err = w.Write(res.body)
	}
	if err != nil {
		// A broken connection on either side is the test's doing, and is passed on as one.
		panic(http.ErrAbortHandler)
	}
}

func (p *Proxy) answer(req *http.Request) (reply, error) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return reply{}, err
	}
	index, isBulk := strings.CutSuffix(req.URL.Path, "/_bulk")
	if !isBulk {
		p.noteFetch(req.URL.Path, body)
		return p.forward(req.Context(), req, body)
	}
	items, err := parseBulk(body, strings.TrimPrefix(index, "/"))
	if err != nil {
		return reply{}, p.misunderstood(err)
	}
	if !slices.ContainsFunc(items, func(it item) bool { return it.Index != p.stateIndex }) {
		return p.forward(req.Context(), req, body)
	}
	return p.interfere(req, items)
}

// Fetches counts the requests that have asked for an unrouted document, as one does that may spare a write.
func (p *Proxy) Fetches(id string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fetches[id]
}

func (p *Proxy) noteFetch(path string, body []byte) {
	var asked struct{ IDs []string }
	if !strings.HasSuffix(path, "/_mget") || strings.HasPrefix(path, "/"+p.stateIndex) || json.Unmarshal(body, &asked) != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range asked.IDs {
		p.fetches[id]++
	}
}

func (p *Proxy) interfere(req *http.Request, items []item) (reply, error) {
	switch rule := p.catch(items); rule.Action {
	case Hold:
		if !rule.trap.Hold(req.Context()) {
			return reply{}, errCut
		}
	case Delay:
		rule.trap.Hold(context.WithoutCancel(req.Context()))
	case Cut:
		rule.trap.Spring()
		return reply{}, errCut
	case CutReply:
		_, err := p.forwardBulk(req, items)
		rule.trap.Spring()
		return reply{}, errors.Join(errCut, err)
	case Fail:
		rule.trap.Spring()
		body, err := json.Marshal(newFailure(rule.Status))
		return reply{rule.Status, jsonHeader(), body}, err
	case FailItems:
		for i := range items {
			if rule.matches(items[i]) {
				items[i].refusal = rule.Status
			}
		}
		defer rule.trap.Spring()
	}
	return p.forwardBulk(req, items)
}

func (p *Proxy) forwardBulk(req *http.Request, items []item) (res reply, err error) {
	var body []byte
	for _, it := range items {
		if it.refusal == 0 {
			body = append(body, it.lines...)
		}
	}
	res = reply{http.StatusOK, jsonHeader(), []byte("{}")}
	if len(body) > 0 {
		// The engine finishes a request whose sender has died, so the record must too.
		res, err = p.forward(context.WithoutCancel(req.Context()), req, body)
		if err != nil || res.status != http.StatusOK {
			return res, err
		}
	}
	if res.body, err = settle(items, res.body); err != nil {
		return reply{}, p.misunderstood(err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, it := range items {
		if it.refusal == 0 && it.Index != p.stateIndex {
			p.writes = append(p.writes, it.Write)
		}
	}
	return res, nil
}

func (p *Proxy) forward(ctx context.Context, in *http.Request, body []byte) (reply, error) {
	out, err := http.NewRequestWithContext(ctx, in.Method, p.target+in.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return reply{}, p.misunderstood(err)
	}
	out.Header = in.Header.Clone()
	out.Header.Del("Accept-Encoding") // the proxy has to read the response
	res, err := p.transport.RoundTrip(out)
	if err != nil {
		return reply{}, err
	}
	response, err := io.ReadAll(res.Body)
	return reply{res.StatusCode, res.Header, response}, errors.Join(err, res.Body.Close())
}

func (p *Proxy) misunderstood(err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.errs = append(p.errs, fmt.Errorf("search proxy: %w", err))
	return err
}

func jsonHeader() http.Header { return http.Header{"Content-Type": {"application/json"}} }
