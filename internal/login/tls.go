package login

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"
)

type authorities struct{ pool *x509.CertPool }

// Revision stands for the contents of a login's CA, certificate and key files. Revisions can be compared.
type Revision struct {
	authorities *authorities
	certificate *tls.Certificate
	chainOnly   bool
}

// Revision reads the CA, certificate and key files.
func (l *Login) Revision() Revision {
	if l == nil {
		return Revision{}
	}
	return Revision{l.authorities.current(), l.certificate.current(), l.chainOnly}
}

// Apply returns a copy of configured with the files that have changed since it was loaded. Nil stays nil.
func (r Revision) Apply(configured *tls.Config) *tls.Config {
	if configured == nil {
		return nil
	}
	c := configured.Clone()
	if r.authorities != nil {
		c.RootCAs = r.authorities.pool
		if r.chainOnly {
			c.VerifyConnection = VerifyChain(c.RootCAs)
		}
	}
	if r.certificate != nil {
		c.Certificates = []tls.Certificate{*r.certificate}
	}
	return c
}

// TLS returns the settings for a new connection, which the caller may change.
func (l *Login) TLS(configured *tls.Config) *tls.Config { return l.Revision().Apply(configured) }

var errCutShort = errors.New("it ends in the middle of a certificate")

// cutShort finds what Go's parsers pass over: they take the whole blocks and ignore the rest.
func cutShort(text string) bool {
	block, rest := pem.Decode([]byte(text))
	for block != nil {
		block, rest = pem.Decode(rest)
	}
	return strings.Contains(string(rest), "-----")
}

func parseAuthorities(contents []string) (authorities, error) {
	pool := x509.NewCertPool()
	if cutShort(contents[0]) {
		return authorities{}, errCutShort
	}
	if !pool.AppendCertsFromPEM([]byte(contents[0])) {
		return authorities{}, errors.New("it holds no certificate in PEM form")
	}
	return authorities{pool}, nil
}

// parseCertificate also fails while only one of the certificate and its key has been replaced.
func parseCertificate(contents []string) (tls.Certificate, error) {
	if cutShort(contents[0]) {
		return tls.Certificate{}, errCutShort
	}
	return tls.X509KeyPair([]byte(contents[0]), []byte(contents[1]))
}

// VerifyChain suits the certificates that MySQL makes for itself, which name no host.
func VerifyChain(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 {
			return errors.New("the server sent no certificate")
		}
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
}
