package config

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"net"
	"slices"
	"testing"
)

func TestRSAKeyExchangeIsTheLastResortForMySQL(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	// agreed returns zero if the handshake fails.
	agreed := func(client *tls.Config, offered ...uint16) uint16 {
		near, far := net.Pipe()
		server := tls.Server(far, &tls.Config{
			Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
			MaxVersion:   tls.VersionTLS12, CipherSuites: offered,
		})
		defer near.Close()
		defer far.Close()
		served := make(chan error, 1)
		go func() { served <- server.HandshakeContext(t.Context()) }()
		c := tls.Client(near, client)
		if slices.ContainsFunc([]error{c.HandshakeContext(t.Context()), <-served}, func(err error) bool { return err != nil }) {
			return 0
		}
		return c.ConnectionState().CipherSuite
	}
	const old, modern = tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256
	c := mustParse(t, complete("mysql: {url: u@db/shop, tls: {verify: none}}\nelasticsearch: {url: 'https://search', tls: {verify: none}}"))
	same(t, agreed(c.MySQL.TLS, old), old)
	same(t, agreed(c.MySQL.TLS, old, modern), modern)
	same(t, agreed(c.Elasticsearch.TLS, old), 0)
}
