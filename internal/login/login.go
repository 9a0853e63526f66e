// Package login gives each new connection the secrets that are current: those in files
// that may be replaced while the process runs, and tokens that are made for it.
package login

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"

	"github.com/segmentio/kafka-go/sasl"
)

// Login is the part of signing in to one server that changes with time. A nil one changes nothing.
type Login struct {
	// Token makes a password for one MySQL connection. The server reads it as cleartext, so it needs TLS.
	Token func(context.Context) (string, error)
	// Sign signs a request to the cluster, and returns a secret that the request then carries, if any.
	Sign func(*http.Request) (secret string, err error)
	// SASL is a Kafka login that takes the place of a username and password.
	SASL sasl.Mechanism

	secret      *watched[string]
	authorities *watched[authorities]
	certificate *watched[tls.Certificate]
	chainOnly   bool
}

// New returns a Login that follows the files.
func New(f Files, log *slog.Logger) *Login {
	return &Login{
		secret:      watch(parseSecret, log, f.Secret),
		authorities: watch(parseAuthorities, log, f.CA),
		certificate: watch(parseCertificate, log, f.Certificate, f.Key),
		chainOnly:   f.ChainOnly,
	}
}

// Secret returns the password or key for a new connection: configured, until its file changes.
func (l *Login) Secret(configured string) string {
	if l != nil {
		if secret := l.secret.current(); secret != nil {
			return *secret
		}
	}
	return configured
}

// MakesTokens reports whether Token is set.
func (l *Login) MakesTokens() bool { return l != nil && l.Token != nil }

// Signs reports whether Sign is set.
func (l *Login) Signs() bool { return l != nil && l.Sign != nil }

// HasSASL reports whether SASL is set.
func (l *Login) HasSASL() bool { return l != nil && l.SASL != nil }
