package rest

import (
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/login"
)

// maxSecrets is far more than the requests in flight can carry.
const maxSecrets = 64

// connections sends each request with the login that is current.
type connections struct {
	options Options
	log     *slog.Logger
	// anonymous is set if there is neither a user nor an API key.
	anonymous bool

	mu sync.Mutex
	// pool is replaced when revision changes, since its TLS settings are fixed.
	pool     *http.Transport
	revision login.Revision
	// authorization was made from secret, or from the last usable one.
	secret, authorization string
	// sent are the latest secrets that requests have carried.
	sent []string
}

func newConnections(o Options, urls []*url.URL, log *slog.Logger) (*connections, error) {
	o, err := withURLLogin(o, urls)
	if err != nil {
		return nil, err
	}
	first, err := chooseCredentials(o.Username, o.Password, o.APIKey)
	if err != nil {
		return nil, err
	}
	o.TLS = o.TLS.Clone()
	c := &connections{options: o, log: log, anonymous: first.authorization == "", authorization: first.authorization, sent: first.secrets}
	c.pool = c.newPool()
	return c, nil
}

func (c *connections) newPool() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:     c.revision.Apply(c.options.TLS),
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 64,
		// Below the minute after which load balancers commonly drop a connection.
		IdleConnTimeout:    50 * time.Second,
		DisableCompression: true,
	}
}

func (c *connections) RoundTrip(request *http.Request) (*http.Response, error) {
	pool, authorization := c.current()
	request = request.Clone(request.Context())
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	if l := c.options.Login; l.Signs() {
		secret, err := l.Sign(request)
		if err != nil {
			if request.Body != nil {
				err = errors.Join(err, request.Body.Close())
			}
			return nil, err
		}
		c.mu.Lock()
		c.remember(secret)
		c.mu.Unlock()
	}
	return pool.RoundTrip(request)
}

// current reads the login's files again.
func (c *connections) current() (pool *http.Transport, authorization string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	o := c.options
	if revision := o.Login.Revision(); revision != c.revision {
		c.pool.CloseIdleConnections()
		c.revision = revision
		c.pool = c.newPool()
	}
	if secret := o.Login.Secret(""); secret != c.secret {
		c.secret = secret
		if o.APIKey != "" {
			o.APIKey = secret
		} else {
			o.Password = secret
		}
		if next, err := chooseCredentials(o.Username, o.Password, o.APIKey); err != nil {
			c.log.Warn("cannot use the cluster's new secret; keeping the one before", "error", err)
		} else {
			c.authorization = next.authorization
			c.remember(next.secrets...)
		}
	}
	return c.pool, c.authorization
}

// remember needs the lock.
func (c *connections) remember(secrets ...string) {
	for _, secret := range secrets {
		c.sent = append(slices.DeleteFunc(c.sent, func(old string) bool { return old == secret }), secret)
	}
	c.sent = c.sent[max(0, len(c.sent)-maxSecrets):]
}

// redact is for text from the server: a gateway's error page may echo the request.
func (c *connections) redact(text string) string {
	c.mu.Lock()
	secrets := slices.Clone(c.sent)
	c.mu.Unlock()
	// The longest goes first, since a file that was read half-written gave the start of a later secret.
	slices.SortStableFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}

func (c *connections) closeIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pool.CloseIdleConnections()
}
