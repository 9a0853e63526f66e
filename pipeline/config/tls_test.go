package config

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// selfSigned writes name.pem and name.key, for a host called name.
func selfSigned(t *testing.T, dir, name string) tls.Certificate {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(err)
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = name
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(err)
	pair, err := tls.LoadX509KeyPair(
		writeFile(t, dir, name+".pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))),
		writeFile(t, dir, name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
	must(err)
	return pair
}

func TestTLSHandshakes(t *testing.T) {
	dir := t.TempDir()
	selfSigned(t, dir, "client")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.TLS.PeerCertificates) > 0 {
			w.Header().Set("Client", r.TLS.PeerCertificates[0].Subject.CommonName)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{selfSigned(t, dir, "db")}, ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	defer server.Close()

	const accepted, unknownCA, wrongName = "accepted from nobody", "unknown authority", "not other"
	for _, c := range []struct{ address, tls, want string }{
		{"db/a", "true", unknownCA},
		{"db/a", "{ca_file: db.pem}", accepted},
		{"db/a", "{ca_file: db.pem, cert_file: client.pem, key_file: client.key}", "accepted from client"},
		{"other/a", "{ca_file: db.pem}", wrongName},
		{"other/a", "{ca_file: db.pem, server_name: db}", accepted},
		{"other/a", "{ca_file: db.pem, verify: ca}", accepted},
		{"other/a", "{ca_file: client.pem, verify: ca}", unknownCA},
		{"other/a", "{verify: none}", accepted},
		{"db/a?tls=true", "", unknownCA},
		{"db/a?tls=skip-verify", "", accepted},
		{"db/a?useSSL=true", "", accepted},
		{"db/a?useSSL=true&verifyServerCertificate=true", "", unknownCA},
		{"db/a?ssl-mode=REQUIRED", "{ca_file: client.pem}", unknownCA},
		{"other/a?sslMode=VERIFY_IDENTITY", "{ca_file: db.pem}", wrongName},
	} {
		config, err := Load(writeFile(t, dir, "c.yaml", complete("mysql:\n  url: mysql://u@"+c.address+"\n  tls: "+c.tls)))
		if err != nil {
			t.Fatal(err)
		}
		client := http.Client{Transport: &http.Transport{TLSClientConfig: config.MySQL.TLS, DisableKeepAlives: true}}
		var got string
		if response, err := client.Get(server.URL); err != nil {
			got = err.Error()
		} else {
			got = "accepted from " + cmp.Or(response.Header.Get("Client"), "nobody")
			same(t, response.Body.Close(), nil)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s with tls: %s\n got %s\nwant %s", c.address, c.tls, got, c.want)
		}
	}

	t.Chdir(dir)
	c := mustParse(t, complete("elasticsearch: {url: s, tls: &tls {ca_file: db.pem}}\nkafka: {brokers: b, tls: *tls}"))
	if c.Elasticsearch.TLS.RootCAs == nil || c.Kafka.TLS.RootCAs == nil {
		t.Error("the CA did not reach Elasticsearch's and Kafka's settings")
	}
	refused(t, complete("kafka: {brokers: b, tls: {ca_file: db.key}}"), "no certificate in PEM form")
	refused(t, complete("kafka: {brokers: b, tls: {cert_file: db.pem}}"), "key_file: missing")
	refused(t, complete("kafka: {brokers: b, tls: {cert_file: db.pem, key_file: client.key}}"), "cannot use it with key_file")
	refused(t, complete("mysql:\n  url: u@db/a?tls=true\n  tls: false"), "turns it off")
}
