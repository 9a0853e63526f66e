package sink

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/login"
)

func TestBadOptionsAreRefusedWithoutTheirSecrets(t *testing.T) {
	host := []string{"127.0.0.1:9200"}
	for _, c := range []struct {
		options Options
		key     string
	}{
		{Options{}, "elasticsearch.url"},
		{Options{URLs: []string{"http://u:hunter2%@h"}}, "elasticsearch.url"},
		{Options{URLs: []string{"http://u:12/hunter2@h"}}, "elasticsearch.url"},
		{Options{URLs: []string{"http://u:12#hunter2@h"}}, "elasticsearch.url"},
		{Options{URLs: []string{"ftp://u:hunter2@h"}}, "elasticsearch.url"},
		{Options{URLs: []string{"u:hunter2@a", "u:other@b"}}, "elasticsearch.url"},
		{Options{URLs: host, CloudID: "x"}, "elasticsearch"},
		{Options{CloudID: "label:hunter2"}, "elasticsearch.cloud_id"},
		{Options{URLs: host, Password: "hunter2"}, "elasticsearch.username"},
		{Options{URLs: host, APIKey: "hunter2", Username: "u"}, "elasticsearch"},
		{Options{URLs: host, APIKey: "ApiKey hunter2"}, "elasticsearch.api_key"},
	} {
		c.options.Name = "shop"
		_, err := New(c.options)
		misconfigured(t, err, c.key)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("a secret in: %v", err)
		}
	}
	for _, name := range []string{"", "Shop", "a,b", "*"} {
		_, err := New(Options{Name: name, URLs: host})
		misconfigured(t, err, "name")
	}
}

func TestCredentialsAreSentOverTLSAndNeverPrinted(t *testing.T) {
	received := make(chan string, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		received <- r.URL.Path + " " + r.Header.Get("Authorization")
		http.Error(w, "denied: "+r.Header.Get("Authorization")+" "+password, http.StatusUnauthorized)
	}))
	defer server.Close()
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(server.Certificate())
	address, token := server.URL+"/prefix/", base64.StdEncoding.EncodeToString([]byte("u:hunter2"))
	for _, c := range []struct {
		options Options
		scheme  string
	}{
		{Options{URLs: []string{strings.Replace(address, "//", "//u:hunter2@", 1)}}, "Basic"},
		{Options{URLs: []string{address}, Username: "u", Password: "hunter2"}, "Basic"},
		{Options{URLs: []string{address}, APIKey: "u:hunter2"}, "ApiKey"},
		{Options{URLs: []string{address}, APIKey: token + "\n"}, "ApiKey"},
	} {
		c.options.Name, c.options.TLS = "shop", trust
		printed := fmt.Sprint(newClient(t, c.options).Checker.Check(t.Context(), nil, nil))
		contains(t, printed, "401", "denied", "valid username")
		equal(t, <-received, "/prefix/tidemark-shop "+c.scheme+" "+token)
		if strings.Contains(printed, "hunter2") || strings.Contains(printed, token) {
			t.Errorf("a secret in: %s", printed)
		}
	}
	untrusting := newClient(t, Options{Name: "shop", URLs: []string{address}})
	contains(t, fmt.Sprint(untrusting.Checker.Check(t.Context(), nil, nil)), "give the CA")
}

func TestRotatedAPIKey(t *testing.T) {
	received := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		received <- r.Header.Get("Authorization")
		http.Error(w, "denied: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	}))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "key")
	l := login.New(login.Files{Secret: login.NewFile("elasticsearch.api_key_file", path, []byte("first"))}, slog.New(slog.DiscardHandler))
	client := newClient(t, Options{Name: "shop", URLs: []string{server.URL}, APIKey: "first", Login: l})
	for _, step := range []struct{ saved, sent string }{{"first", "first"}, {"second\n", "second"}, {"", "second"}, {"not a key", "second"}, {"third", "third"}} {
		must(t, os.WriteFile(path, []byte(step.saved), 0o600))
		_, _, err := client.Store.State().Load(t.Context())
		equal(t, <-received, "ApiKey "+step.sent)
		contains(t, fmt.Sprint(err), "denied: ApiKey ***")
	}
}

func TestSilentNodeTimesOutAndTheNextIsUsed(t *testing.T) {
	r := newRig(t)
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	alone := newClient(t, Options{Name: r.pipeline.Name, URLs: []string{silent.URL}, RequestTimeout: 20 * time.Millisecond})
	if _, err := alone.Cluster.Describe(r.ctx, r.alias); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want a timeout", err)
	}
	equal(t, troubles(t, checkAlias(t, alone, r.alias)), "error elasticsearch connection")
	pair := newClient(t, Options{Name: r.pipeline.Name, URLs: []string{silent.URL, r.url}})
	equal(t, troubles(t, checkAlias(t, pair, r.alias)), "")
}
