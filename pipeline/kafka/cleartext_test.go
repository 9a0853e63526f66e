package kafka

import (
	"context"
	"crypto/tls"
	"testing"

	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/login/oauth"
	"github.com/tidemark/tidemark/internal/model"
)

// New does not connect, so no broker is needed.
func TestSecretsDoNotGoInClearBeyondLoopback(t *testing.T) {
	remote := []string{"127.0.0.1:9092", "broker:9092"}
	password := SASL{"plain", "u", "p"}
	for name, c := range map[string]struct {
		options Options
		refused bool
	}{
		"PLAIN":    {Options{Brokers: remote, SASL: password}, true},
		"OAuth":    {Options{Brokers: remote, Login: &login.Login{SASL: &oauth.Mechanism{}}}, true},
		"told to":  {Options{Brokers: remote, SASL: password, AllowCleartext: true}, false},
		"TLS":      {Options{Brokers: remote, SASL: password, TLS: &tls.Config{}}, false},
		"SCRAM":    {Options{Brokers: remote, SASL: SASL{"scram-sha-256", "u", "p"}}, false},
		"no login": {Options{Brokers: remote}, false},
		"loopback": {Options{Brokers: []string{"localhost:1", "[::1]:1", "127.0.0.2:1"}, SASL: password}, false},
	} {
		c.options.Topic, c.options.Group = "t", "g"
		if _, err := New(c.options); (err != nil) != c.refused || c.refused && !model.IsError[*model.ConfigError](err) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestAdvertisedBrokerGetsNoSecretInClear(t *testing.T) {
	transport, err := New(Options{Brokers: []string{"127.0.0.1:1"}, Topic: "t", Group: "g", SASL: SASL{"plain", "u", "p"}})
	if err != nil {
		t.Fatal(err)
	}
	// With a context that has ended, nothing is dialled even if the refusal is missing.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := transport.dial(ended, "tcp", "192.0.2.1:9092"); !model.IsError[*model.ConfigError](err) {
		t.Errorf("the dial gives %v, want a refusal", err)
	}
}
