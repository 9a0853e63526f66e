package embedder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/segmentio/encoding/json"
	"golang.org/x/time/rate"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/model"
)

const (
	idleConnections = 16
	// maxRetryAfter keeps a mistaken header from stopping the work for days.
	maxRetryAfter = time.Hour
	// maxBytesPerText is more than the longest vector takes in digits.
	maxBytesPerText = 512 << 10
	maxMessageRunes = 300

	checkModel = "check url and model, and that the server has that model"
)

// server is one embedder. Its models share the rate cap and the pauses that it asks for.
type server struct {
	Options
	name string
	// pace has the whole cap. Each text counts against it once for each of the processes, which leaves this one its part.
	pace      *rate.Limiter
	processes atomic.Int32

	mu        sync.Mutex
	notBefore time.Time
	models    map[model.EmbeddingModel]*remoteModel
	// transport was made with the TLS files of revision.
	transport *http.Transport
	revision  login.Revision
}

func newServer(name string, o Options) *server {
	pace := rate.NewLimiter(rate.Inf, 0)
	if o.MaxTextsPerSecond > 0 {
		o.BatchSize = min(o.BatchSize, o.MaxTextsPerSecond)
		pace = rate.NewLimiter(rate.Limit(o.MaxTextsPerSecond), o.BatchSize)
	}
	s := &server{Options: o, name: name, pace: pace, models: map[model.EmbeddingModel]*remoteModel{}}
	s.processes.Store(1)
	return s
}

// textsPerRequest is at most what this process may send in a second.
func (s *server) textsPerRequest() int {
	if s.MaxTextsPerSecond == 0 {
		return s.BatchSize
	}
	return max(1, min(s.BatchSize, s.MaxTextsPerSecond/int(s.processes.Load())))
}

func (s *server) model(name string, dimensions int) *remoteModel {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := model.EmbeddingModel{Model: name, Dimensions: dimensions}
	if s.models[key] == nil {
		s.models[key] = &remoteModel{server: s, name: name, dimensions: dimensions}
		s.models[key].length.Store(int64(dimensions))
	}
	return s.models[key]
}

func (s *server) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.transport != nil {
		s.transport.CloseIdleConnections()
	}
}

// currentTransport is a transport and no http.Client, which would follow a redirect with the key.
func (s *server) currentTransport() *http.Transport {
	revision := s.Login.Revision()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.transport != nil && revision == s.revision {
		return s.transport
	}
	if s.transport != nil {
		s.transport.CloseIdleConnections()
	}
	s.revision, s.transport = revision, &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: revision.Apply(s.TLS),
		MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: time.Minute,
	}
	return s.transport
}

func (s *server) fault(problem, fix string) *model.EmbedderError {
	return &model.EmbedderError{Embedder: s.name, Problem: problem, Fix: fix}
}

// refusal is an answer for which one of the texts may be to blame.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

// exchange returns a vector for each text. Its error is the context's, a *refusal or a *model.EmbedderError.
func (s *server) exchange(ctx context.Context, r request) ([][]float32, error) {
	if err := s.awaitTurn(ctx, len(r.Input)); err != nil {
		return nil, err
	}
	key := strings.TrimSpace(s.Login.Secret(s.APIKey))
	response, err := s.post(ctx, r, key)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, context.DeadlineExceeded):
		return nil, s.fault(fmt.Sprintf("no answer within %s, its request_timeout", s.RequestTimeout), "")
	case err != nil:
		return nil, s.fault("no answer: "+s.withoutSecrets(err.Error(), key), "")
	case response.status != http.StatusOK:
		return nil, s.failure(response, s.withoutSecrets(messageOf(response.body), key))
	}
	vectors, err := decode(response.body, len(r.Input))
	if err != nil {
		return nil, s.fault(s.withoutSecrets(err.Error(), key), "check that url leads to OpenAI's embeddings API, which is usually under /v1")
	}
	return vectors, nil
}

// awaitTurn takes a turn under the rate cap only after a pause, or all that had waited for it would go at once.
func (s *server) awaitTurn(ctx context.Context, texts int) error {
	for {
		if pause := s.pause(); pause > 0 {
			if err := async.Sleep(ctx, pause); err != nil {
				return err
			}
			continue
		}
		var turn *rate.Reservation
		for range s.processes.Load() { // one at a time, since none may exceed the burst
			turn = s.pace.ReserveN(time.Now(), texts)
		}
		if delay := turn.Delay(); delay > 0 {
			if err := async.Sleep(ctx, delay); err != nil {
				turn.Cancel()
				return err
			}
		}
		if s.pause() <= 0 {
			return nil
		}
	}
}

func (s *server) pause() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Until(s.notBefore)
}

// reply is a response that has been read.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func (s *server) post(ctx context.Context, r request, key string) (*reply, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.RequestTimeout)
	defer cancel()
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its url cannot be used") // the error would quote it
	}
	post.Header.Set("Content-Type", "application/json")
	// This is not sent. It lets the transport repeat the request if the server had just closed an idle connection.
	post.Header["Idempotency-Key"] = nil
	if key != "" && s.APIKeyHeader != "" {
		post.Header.Set(s.APIKeyHeader, key)
	} else if key != "" {
		post.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := s.currentTransport().RoundTrip(post)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, int64(len(r.Input))*maxBytesPerText))
	return &reply{status: response.StatusCode, header: response.Header, body: answer}, err
}

func (s *server) failure(response *reply, message string) error {
	status := response.status
	answered := strings.TrimSpace(fmt.Sprintf("the server answers %d %s", status, http.StatusText(status)))
	explained := strings.TrimSuffix(answered+": "+message, ": ")
	switch pause := retryAfter(response.header); {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		// Its message may repeat a part of the key.
		return s.fault(answered, "check api_key, and that it may use the model")
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		return s.fault(explained, checkModel)
	case status < http.StatusBadRequest:
		return s.fault(answered, "give the final address as url, since no redirect is followed")
	case pause > 0:
		s.mu.Lock()
		defer s.mu.Unlock()
		if until := time.Now().Add(pause); until.After(s.notBefore) {
			s.notBefore = until
		}
		return &model.EmbedderError{Embedder: s.name, Problem: explained, RetryAfter: pause}
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity, status == http.StatusInternalServerError:
		return &refusal{status, explained}
	}
	return s.fault(explained, "")
}

// retryAfter reads OpenAI's header in milliseconds, or the standard one in seconds or as a date.
func retryAfter(header http.Header) time.Duration {
	var seconds float64
	if millis, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil {
		seconds = millis / 1000
	} else if number, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil {
		seconds = number
	} else if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		seconds = time.Until(date).Seconds()
	}
	if seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}

// withoutSecrets makes one short line of what a server or the network said, which is logged and stored.
func (s *server) withoutSecrets(text, key string) string {
	secrets := []string{key}
	_, query, _ := strings.Cut(s.URL, "?")
	for parameter := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(parameter, "="); name != "api-version" {
			plain, _ := url.QueryUnescape(value) // one that cannot be unescaped has no other form
			secrets = append(secrets, value, plain)
		}
	}
	for _, secret := range secrets {
		if secret != "" {
			quoted, _ := json.Marshal(secret) // text always encodes
			text = strings.NewReplacer(secret, "[hidden]", url.QueryEscape(secret), "[hidden]", string(quoted[1:len(quoted)-1]), "[hidden]").Replace(text)
		}
	}
	return fmt.Sprintf("%.*s", maxMessageRunes, strings.Join(strings.Fields(strings.ToValidUTF8(text, "?")), " "))
}
