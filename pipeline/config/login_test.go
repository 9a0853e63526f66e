package config

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/login"
)

func TestTokenLogins(t *testing.T) {
	c := mustParse(t, complete(`
mysql:
  password: shared
  auth: aws_iam
  aws: {region: eu-west-1}
  servers: {a: u@a/shop, b: {url: u@b/shop, auth: password}, c: {url: u@c/shop, aws: {region: us-east-2}}}
elasticsearch: {url: "https://s", aws: {}}
kafka: {brokers: "SASL_SSL://b:9098", sasl: {mechanism: aws_msk_iam}}`))
	a, b := c.Servers["a"], c.Servers["b"]
	same(t, []*AWS{a.AWS, b.AWS, c.Servers["c"].AWS, c.Elasticsearch.AWS, c.Kafka.AWS}, []*AWS{{Region: "eu-west-1"}, nil, {Region: "us-east-2"}, {Service: "es"}, {}})
	same(t, []Secret{a.Password, b.Password}, []Secret{"", "shared"})
	same(t, []bool{a.TLS.InsecureSkipVerify, c.Kafka.TLS.InsecureSkipVerify, b.TLS != nil}, []bool{false, false, false})

	const oauth = "kafka: {brokers: b, sasl: {mechanism: OAUTHBEARER, client_id: i, "
	c = mustParse(t, complete(oauth+"token_url: 'https://t/x', client_secret: s, scope: a b, extensions: {poolId: p}}}"))
	same(t, *c.Kafka.OAuth, OAuth{"https://t/x", "i", "s", []string{"a", "b"}, map[string]string{"poolId": "p"}})

	for text, want := range map[string]string{
		"mysql: {url: u@db/a, auth: aws_iam, tls: false}":                           "only over TLS",
		"mysql: {url: 'u:p@db/a', auth: aws_iam}":                                   "takes the place of a password",
		"mysql: {url: 'u@unix(/s)/a', auth: aws_iam}":                               "socket",
		"mysql: {url: u@db/a, aws: {region: eu-west-1}}":                            "no effect without auth: aws_iam",
		"elasticsearch: {url: s, aws: {region: Ireland}}":                           "not a region",
		"elasticsearch: {url: s, api_key: k, aws: {}}":                              "no other login",
		"kafka: {brokers: b, tls: false, sasl: {mechanism: AWS_MSK_IAM}}":           "only over TLS",
		"kafka: {brokers: b, sasl: {mechanism: AWS_MSK_IAM, username: u}}":          "does not use it",
		oauth + "token_url: 'https://t'}}":                                          "client_secret: missing",
		oauth + "token_url: t, client_secret: s}}":                                  "write it like https://",
		oauth + "token_url: 'https://t', client_secret: s, extensions: {auth: a}}}": "other than auth",
	} {
		refused(t, complete(text), want)
	}
}

func TestLoginFollowsItsFiles(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	text := func(name string) string {
		data, err := os.ReadFile(filepath.Join(dir, name))
		same(t, err, nil)
		return string(data)
	}
	old, next := selfSigned(t, dir, "old"), selfSigned(t, dir, "next")
	for name, contents := range map[string]string{"secret": "hunter2\n", "ca": text("old.pem"), "cert": text("old.pem"), "key": text("old.key")} {
		writeFile(t, dir, name, contents)
	}
	m := mustParse(t, complete("mysql: {servers: {a: u@a/shop, b: {url: u@b/shop, password_file: secret, tls: {ca_file: ca, cert_file: cert, key_file: key, verify: ca}}}}")).Servers["b"]
	t.Chdir(t.TempDir())
	if printed := fmt.Sprintf("%+v %#v", m.Files.Secret, m); strings.Contains(printed, "hunter2") {
		t.Errorf("a secret in: %s", printed)
	}
	var logged bytes.Buffer
	l := login.New(m.Files, slog.New(slog.NewTextHandler(&logged, nil)))
	want := func(password string, trusted, own tls.Certificate, warnings int) {
		t.Helper()
		for range 2 {
			same(t, l.Secret(string(m.Password)), password)
			secure := l.TLS(m.TLS)
			same(t, secure.Certificates[0].Leaf.Subject.CommonName, own.Leaf.Subject.CommonName)
			for _, server := range []tls.Certificate{old, next} {
				err := secure.VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{server.Leaf}})
				same(t, err == nil, server.Leaf == trusted.Leaf)
			}
		}
		same(t, strings.Count(logged.String(), "level=WARN"), warnings)
	}
	want("hunter2", old, old, 0)

	// Each file is caught in the middle of its replacement.
	writeFile(t, dir, "secret", "")
	writeFile(t, dir, "ca", text("next.pem")+text("old.pem")[:100])
	writeFile(t, dir, "cert", text("next.pem"))
	want("hunter2", old, old, 3)

	writeFile(t, dir, "secret", "\ufeffhunter3\r\n")
	writeFile(t, dir, "ca", text("next.pem"))
	writeFile(t, dir, "key", text("next.key"))
	want("hunter3", next, next, 3)

	same(t, os.Remove(filepath.Join(dir, "secret")), nil)
	want("hunter3", next, next, 4)
	writeFile(t, dir, "secret", "hunter2")
	want("hunter2", next, next, 4)
	if strings.Contains(logged.String(), "hunter") {
		t.Errorf("a secret in: %s", &logged)
	}
}
