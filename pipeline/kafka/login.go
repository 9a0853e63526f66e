package kafka

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"

	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/model"
)

// dial does the TLS handshake too, since kafka-go would keep one set of certificates for ever.
func (t *Transport) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	if secure := t.options.Login.TLS(t.options.TLS); secure != nil {
		return (&tls.Dialer{NetDialer: dialer, Config: secure}).DialContext(ctx, network, address)
	}
	// A broker on loopback may name others that are not.
	if err := t.refuseCleartext(address); err != nil {
		return nil, err
	}
	return dialer.DialContext(ctx, network, address)
}

// refuseCleartext keeps a secret that whoever sees it can use off the network. SCRAM sends none.
func (t *Transport) refuseCleartext(broker string) error {
	o := t.options
	if t.login == nil || strings.HasPrefix(t.login.Name(), "SCRAM") || o.TLS != nil || o.AllowCleartext || login.IsLoopback(broker) {
		return nil
	}
	return model.Mistake("kafka.tls", "the %s login would go to %s in clear", t.login.Name(), broker).
		Fix("set it to true or give its ca_file; to send the login in clear, set it to false")
}

// mechanism returns nil if there is no login.
func (o Options) mechanism() (sasl.Mechanism, error) {
	if o.Login.HasSASL() {
		return o.Login.SASL, nil
	}
	first, err := o.SASL.mechanism()
	if first == nil {
		return nil, err
	}
	return currentPassword{first, o.SASL, o.Login}, nil
}

// currentPassword is a mechanism that looks its password up for each connection.
type currentPassword struct {
	sasl.Mechanism
	configured SASL
	login      *login.Login
}

func (c currentPassword) Start(ctx context.Context) (sasl.StateMachine, []byte, error) {
	s := c.configured
	s.Password = c.login.Secret(s.Password)
	if s == c.configured {
		return c.Mechanism.Start(ctx)
	}
	mechanism, err := s.mechanism()
	if err != nil {
		// The file may yet be corrected, so this is no reason to stop.
		return nil, nil, fmt.Errorf("cannot use the new password: %s", err.Error())
	}
	return mechanism.Start(ctx)
}

func (s SASL) mechanism() (sasl.Mechanism, error) {
	if s == (SASL{}) {
		return nil, nil
	}
	if s.Username == "" || s.Password == "" {
		return nil, model.Misconfigured("kafka.sasl", "give both a username and a password")
	}
	var algorithm scram.Algorithm
	switch strings.ToLower(s.Mechanism) {
	case "plain":
		return plain.Mechanism{Username: s.Username, Password: s.Password}, nil
	case "scram-sha-256":
		algorithm = scram.SHA256
	case "scram-sha-512":
		algorithm = scram.SHA512
	default:
		return nil, model.Misconfigured("kafka.sasl.mechanism", "%q is not plain, scram-sha-256 or scram-sha-512", s.Mechanism)
	}
	mechanism, err := scram.Mechanism(algorithm, s.Username, s.Password)
	if err != nil {
		// The library's error quotes the password.
		return nil, model.Misconfigured("kafka.sasl", "the username or password has a character that SCRAM forbids, such as a line break")
	}
	return mechanism, nil
}
