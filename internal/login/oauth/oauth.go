// Package oauth is Kafka's OAUTHBEARER mechanism (RFC 7628), with tokens from the client credentials grant.
package oauth

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"

	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/model"
)

const (
	fetchTimeout = 15 * time.Second
	maxRedirects = 10
	// unstatedLife is assumed of a token whose issuer does not say how long it lasts.
	unstatedLife = time.Minute
	// answerTime is how long after a token was offered it counts as refused.
	answerTime = 2 * time.Second
)

// Mechanism implements sasl.Mechanism.
type Mechanism struct {
	TokenURL, ClientID string
	// ClientSecret is asked for each new token.
	ClientSecret func() string
	Scopes       []string
	// Extensions go to the broker beside the token.
	Extensions map[string]string

	fetching singleflight.Group
	cached   atomic.Pointer[token]
	// worked is set once a token has been issued.
	worked atomic.Bool
}

type token struct {
	value string
	// renewAt is halfway through its life, since a broker may end a connection when the token does.
	renewAt time.Time
	// unanswered is when it was first offered since a broker last accepted it. A
	// mechanism is not told of every refusal, so this is how a revoked token shows.
	unanswered atomic.Pointer[time.Time]
}

func (t *token) usable() bool {
	since := t.unanswered.Load()
	return time.Now().Before(t.renewAt) && (since == nil || time.Since(*since) < answerTime)
}

// Name implements sasl.Mechanism.
func (*Mechanism) Name() string { return "OAUTHBEARER" }

// Start implements sasl.Mechanism.
func (m *Mechanism) Start(ctx context.Context) (sasl.StateMachine, []byte, error) {
	t, err := m.token(ctx)
	if err != nil {
		return nil, nil, err
	}
	t.unanswered.CompareAndSwap(nil, new(time.Now()))
	message := "n,,\x01auth=Bearer " + t.value + "\x01"
	for _, name := range slices.Sorted(maps.Keys(m.Extensions)) {
		message += name + "=" + m.Extensions[name] + "\x01"
	}
	return exchange{t}, []byte(message + "\x01"), nil
}

type exchange struct{ token *token }

// Next takes the broker's answer, which is empty unless it is a refusal.
func (e exchange) Next(_ context.Context, answer []byte) (bool, []byte, error) {
	if len(answer) == 0 {
		e.token.unanswered.Store(nil)
		return true, nil, nil
	}
	return false, nil, fmt.Errorf("%w: %.200s", kafka.SASLAuthenticationFailed, strings.ReplaceAll(string(answer), e.token.value, "***"))
}

// token lets a fetch outlast ctx, so that an issuer slower than one connection attempt still serves the next.
func (m *Mechanism) token(ctx context.Context) (*token, error) {
	if t := m.cached.Load(); t != nil && t.usable() {
		return t, nil
	}
	select {
	case fetched := <-m.fetching.DoChan("", func() (any, error) { return m.fetch() }):
		return fetched.Val.(*token), fetched.Err
	case <-ctx.Done():
		return nil, fmt.Errorf("still waiting for a token from kafka.sasl.token_url: %w", ctx.Err())
	}
}

func (m *Mechanism) fetch() (*token, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	client := clientcredentials.Config{TokenURL: m.TokenURL, ClientID: m.ClientID, ClientSecret: m.ClientSecret(), Scopes: m.Scopes}
	issued, err := client.Token(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{CheckRedirect: checkRedirect}))
	if err != nil {
		return nil, m.explain(err, client.ClientSecret)
	}
	life := unstatedLife
	if !issued.Expiry.IsZero() {
		life = time.Until(issued.Expiry)
	}
	t := &token{value: issued.AccessToken, renewAt: time.Now().Add(life / 2)}
	m.cached.Store(t)
	m.worked.Store(true)
	return t, nil
}

// checkRedirect keeps the secret, which a redirected request may repeat, from going in clear to a host that the user did not name.
func checkRedirect(next *http.Request, before []*http.Request) error {
	switch first := before[0].URL; {
	case len(before) >= maxRedirects:
		return errors.New("it redirects too often")
	case next.URL.Scheme == "https", login.IsLoopback(next.URL.Host), first.Scheme == "http" && first.Host == next.URL.Host:
		return nil
	}
	return errors.New("it redirects to plain HTTP, which would show the client's secret; give the issuer's https:// address")
}

// explain wraps nothing: the library's error quotes the answer, which may echo the request, and
// a fault on the way to the issuer would be taken for one on the way to the broker.
func (m *Mechanism) explain(err error, secret string) error {
	answer, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return fmt.Errorf("cannot get a token from kafka.sasl.token_url: %s", err.Error())
	}
	reason := strings.ReplaceAll(strings.TrimSpace(answer.ErrorCode+" "+answer.ErrorDescription), secret, "***")
	err = errors.New(strings.TrimSuffix(fmt.Sprintf("kafka.sasl.token_url answered %s: %.300s", answer.Response.Status, reason), ": "))
	if status := answer.Response.StatusCode; status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout {
		return err
	}
	return &model.LoginError{Key: "kafka.sasl", Err: err, AcceptedBefore: m.worked.Load(), Fix: "check token_url, client_id, client_secret and scope"}
}
