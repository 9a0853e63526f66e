// Package fakemodel stands in for a server with OpenAI's embeddings API. It counts the texts that it embeds,
// and fails as it is told to. Its vectors mean nothing, but each text and model has its own.
package fakemodel

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Probe is the text with which Tidemark tries a model. It is not counted among the texts.
const Probe = "tidemark"

// DefaultLength is that of the vectors of a request that names no dimensions.
const DefaultLength = 8

// Fault is how the server misbehaves. The zero value is health.
type Fault struct {
	// Down hangs up on every request, and Hold answers none until the fault is replaced.
	Down, Hold bool
	Delay      time.Duration
	// Status answers every request, with a Retry-After of so many seconds if that is set.
	Status, RetryAfter int
	// Refuse gets a 400 for each request with a text that contains it.
	Refuse string
	// Length is that of the vectors, whatever was asked for.
	Length int
	// Key is the one bearer token that is accepted, and Model the one model.
	Key, Model string
}

// Counts is what the server has seen.
type Counts struct {
	// Requests has them all, and Faulted those that met a fault.
	Requests, Faulted int
	// Texts are those that got a vector.
	Texts int
	// Early counts the requests that came before a Retry-After had passed, and Empty the texts that were blank.
	Early, Empty int
}

// Server listens on loopback.
type Server struct {
	http *httptest.Server

	mu    sync.Mutex
	fault Fault
	// replaced is closed when fault is.
	replaced  chan struct{}
	counts    Counts
	notBefore time.Time
	records   bool
	texts     []string
}

// Start returns a healthy server that records the texts.
func Start() *Server { return start(true) }

// StartCounting is Start for loads too large to record.
func StartCounting() *Server { return start(false) }

func start(records bool) *Server {
	s := &Server{replaced: make(chan struct{}), records: records}
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	return s
}

// URL is the API's base.
func (s *Server) URL() string { return s.http.URL + "/v1" }

// Close lets held requests go, and stops the server.
func (s *Server) Close() {
	s.Set(Fault{Down: true})
	s.http.Close()
}

// Set replaces the fault. Requests that are held or delayed meet the new one.
func (s *Server) Set(f Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.replaced)
	s.fault, s.replaced = f, make(chan struct{})
}

// Counts returns the totals so far.
func (s *Server) Counts() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}

// Texts returns those that got a vector, in that order.
func (s *Server) Texts() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.texts)
}

// Vector is what a model gives a text. The numbers have as many digits as a real model's.
func Vector(model, text string, length int) []float32 {
	seed := sha256.Sum256([]byte(model + "\x00" + text))
	random := rand.New(rand.NewPCG(binary.BigEndian.Uint64(seed[:]), binary.BigEndian.Uint64(seed[8:])))
	vector := make([]float32, length)
	for i := range vector {
		vector[i] = (random.Float32() - 0.5) / 4
	}
	return vector
}

type request struct {
	Model      string   `json:"model"`
	Input      []string `json:"input"`
	Dimensions int      `json:"dimensions"`
	Format     string   `json:"encoding_format"`
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	var asked request
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil || r.URL.Path != "/v1/embeddings" {
		fail(w, http.StatusNotFound, "not an embeddings request")
		return
	}
	f := s.admit(r, asked)
	switch status, message := f.verdict(r, asked); {
	case f.Down || r.Context().Err() != nil:
		panic(http.ErrAbortHandler)
	case status != 0:
		if f.RetryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(f.RetryAfter))
			s.change(func() { s.notBefore = time.Now().Add(time.Duration(f.RetryAfter) * time.Second) })
		}
		fail(w, status, message)
	default:
		if f.Length == 0 {
			s.change(func() { s.record(asked.Input) })
		}
		answer(w, asked, cmp.Or(f.Length, asked.Dimensions, DefaultLength))
	}
}

func (s *Server) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// admit counts a request, holds it for as long as the fault says, and returns the fault that it then meets.
func (s *Server) admit(r *http.Request, asked request) Fault {
	var f Fault
	var replaced chan struct{}
	s.change(func() {
		f, replaced = s.fault, s.replaced
		s.counts.Requests++
		if status, _ := f.verdict(r, asked); status != 0 || f.Down || f.Hold || f.Delay > 0 || f.Length > 0 {
			s.counts.Faulted++
		}
		if time.Now().Before(s.notBefore) {
			s.counts.Early++
		}
		if slices.ContainsFunc(asked.Input, blank) {
			s.counts.Empty++
		}
	})
	for f.Hold || f.Delay > 0 {
		var over <-chan time.Time
		if !f.Hold {
			over = time.After(f.Delay)
		}
		select {
		case <-replaced:
			s.change(func() { f, replaced = s.fault, s.replaced })
		case <-over:
			return f
		case <-r.Context().Done():
			return f
		}
	}
	return f
}

func (s *Server) record(texts []string) {
	for _, text := range texts {
		if text == Probe {
			continue
		}
		s.counts.Texts++
		if s.records {
			s.texts = append(s.texts, text)
		}
	}
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// verdict returns no status for a request that gets vectors. Like OpenAI's, its message repeats a wrong key.
func (f Fault) verdict(r *http.Request, asked request) (status int, message string) {
	switch key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
	case f.Status != 0:
		return f.Status, http.StatusText(f.Status)
	case f.Key != "" && key != f.Key:
		return http.StatusUnauthorized, "unknown key " + key
	case f.Model != "" && asked.Model != f.Model:
		return http.StatusNotFound, "no model is named " + asked.Model
	case slices.ContainsFunc(asked.Input, blank):
		return http.StatusBadRequest, "an input is empty"
	case f.Refuse != "" && slices.ContainsFunc(asked.Input, func(text string) bool { return strings.Contains(text, f.Refuse) }):
		return http.StatusBadRequest, "an input is too long"
	}
	return 0, ""
}
