//go:build security

package security

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/search"
)

// vault is a rig on three servers of its own, which demand TLS and logins. Its
// pipeline is the shop of docs/security.md.
type vault struct {
	*rig.Rig
	page                      string
	folder                    string // of the certificates and the secrets' files
	authority, server, client rig.Identity
	secrets                   map[string]string
	sweep                     sweep

	mysql   *testenv.MySQL
	kafka   *testenv.Kafka
	elastic *testenv.Search
	gateway string
}

func newVault(t *testing.T) *vault {
	v := &vault{Rig: &rig.Rig{T: t, ID: "shop", Ctx: t.Context()}, folder: t.TempDir()}
	page, err := os.ReadFile("../../../docs/security.md")
	v.Must(err)
	v.page = string(page)
	v.makeSecrets()

	mysqlOptions, kafkaOptions, searchOptions := v.mysqlOptions(), v.kafkaOptions(), v.searchOptions()
	var errs [4]error
	var starts sync.WaitGroup
	starts.Go(func() { v.mysql, errs[0] = startOwn(t, testenv.StartMySQL, mysqlOptions) })
	starts.Go(func() { v.kafka, errs[1] = startOwn(t, testenv.StartKafka, kafkaOptions) })
	starts.Go(func() { v.elastic, errs[2] = startOwn(t, testenv.StartSearch, searchOptions) })
	starts.Go(func() { v.CLI.Binary, errs[3] = rig.Binary() })
	starts.Wait()
	v.Must(errors.Join(errs[:]...))

	v.addMySQLUsers()
	v.DB = v.Open(v.mysql.DSN(v.ID))
	v.Broker = v.kafka.Addr()
	v.addKafkaUsers()
	inside := httptest.NewServer(v.proxyAs("admin"))
	t.Cleanup(inside.Close)
	v.Engine = search.Client{URL: inside.URL}
	v.gateway = v.startKeyGateway()
	return v
}

func startOwn[Options any, Server interface{ Close() error }](t *testing.T, start func(context.Context, Options) (Server, error), options Options) (Server, error) {
	server, err := start(t.Context(), options)
	if err == nil {
		t.Cleanup(func() {
			if err := server.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	return server, err
}

func (v *vault) makeSecrets() {
	v.authority = v.NewAuthority("authority")
	v.server, v.client = v.Issue(v.authority, "server"), v.Issue(v.authority, "all")
	other := v.NewAuthority("other authority")
	stranger := v.Issue(other, "all")
	files := map[string]string{
		"ca.pem": v.authority.Cert, "other-ca.pem": other.Cert, "server.pem": v.server.Cert, "server.key": v.server.Key,
		"client.pem": v.client.Cert, "client.key": v.client.Key, "stranger.pem": stranger.Cert, "stranger.key": stranger.Key,
	}
	v.secrets, v.sweep = map[string]string{}, sweep{}
	for _, name := range []string{"mysql", "kafka", "search", "wrong", "api-key", "wrong-key", "token"} {
		v.secrets[name] = rand.Text() + "@/:+ &%#" + rand.Text()
		if strings.HasSuffix(name, "key") || name == "token" { // these travel in a header as they are
			v.secrets[name] = rand.Text() + "-" + rand.Text()
		}
		v.sweep.add(name, v.secrets[name])
		files[name] = v.secrets[name] + "\n"
	}
	for _, name := range []string{"api-key", "wrong-key"} {
		files[name] = "id:" + v.secrets[name] + "\n"
		files[name+".encoded"] = base64.StdEncoding.EncodeToString([]byte("id:"+v.secrets[name])) + "\n"
	}
	// The second line of the base64 is in the private part, and the first is mostly alike in all keys.
	v.sweep.addExactly("client.key", strings.Split(v.client.Key, "\n")[2])
	v.sweep.addExactly("stranger.key", strings.Split(stranger.Key, "\n")[2])
	for name, text := range files {
		v.Must(os.WriteFile(v.file(name), []byte(text), 0o600))
	}
}

func (v *vault) file(name string) string { return filepath.Join(v.folder, name) }

// in returns the vault as a subtest uses it.
func (v *vault) in(t *testing.T) *vault {
	own, r := *v, *v.Rig
	own.Rig, r.T = &r, t
	limited, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	t.Cleanup(cancel)
	r.Ctx, r.Abort = context.WithCancelCause(limited)
	return &own
}

const secureConfig = `
mysql:
  url: mysql://search@%[1]s/shop
  password_file: ${SECRETS}/mysql
  tls: %[4]s
elasticsearch:
  url: %[2]s
  username: search
  password_file: ${SECRETS}/search
  tls: %[4]s
kafka:
  brokers: [%[3]q]
  sasl: {mechanism: SCRAM-SHA-512, username: all, password_file: "${SECRETS}/kafka"}
  tls: %[4]s
http: {listen: "127.0.0.1:0", token_file: "${SECRETS}/token"}
log: {level: debug}
indexes: {items: {table: items, exclude: [updated_at], mappings: {properties: {name: {type: keyword}}}}}
`

// with gives later commands a folder of their own, and the working configuration
// with changes laid over it.
func (v *vault) with(changes string) {
	v.Helper()
	const tls = `{ca_file: "${SECRETS}/ca.pem", cert_file: "${SECRETS}/client.pem", key_file: "${SECRETS}/client.key"}`
	var config, over rig.Document
	v.Must(yaml.Unmarshal(fmt.Appendf(nil, secureConfig, v.mysql.Addr(), v.elastic.URL(), v.kafka.ListenerAddr("SASL_SSL"), tls), &config))
	v.Must(yaml.Unmarshal([]byte(changes), &over))
	rig.Overlay(config, over)
	text, err := yaml.Marshal(config)
	v.Must(err)
	v.CLI.Dir, v.CLI.Env = v.TempDir(), []string{"SECRETS=" + v.folder}
	if _, kept := config["kafka"]; !kept {
		text = append(text, "kafka: null\n"...)
	}
	v.Configure(string(text))
}

// command runs tidemark, requires an exit status, and sweeps and returns all that it printed.
func (v *vault) command(status int, args ...string) string {
	v.Helper()
	result, err := v.CLI.Run(v.Ctx, args...)
	return v.ended(status, "tidemark "+strings.Join(args, " "), result, err)
}

func (v *vault) ended(status int, what string, result product.Result, err error) string {
	v.Helper()
	output := result.Stdout + result.Stderr
	v.clean(what, output)
	if err != nil || result.ExitCode != status {
		v.Failf("%s: exit status %d, want %d (%v)\n%s", what, result.ExitCode, status, err, rig.Abridge(output))
	}
	return output
}

// clean requires that a text holds no secret.
func (v *vault) clean(place, text string) {
	v.Helper()
	if found := v.sweep.find(text); len(found) > 0 {
		v.Errorf("%s holds the secrets %q:\n%s", place, found, rig.Abridge(text))
	}
}

func (v *vault) matches(text, pattern string) {
	v.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		v.Errorf("no match for %s in:\n%s", pattern, rig.Abridge(text))
	}
}
