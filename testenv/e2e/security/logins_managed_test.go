package security

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/loginproxy"
)

const mutualTLS = "{ca_file: own-ca.pem, cert_file: client.pem, key_file: client.key}"

func saveFile(r *rig.Rig, name, text string) {
	r.Helper()
	r.Must(os.WriteFile(filepath.Join(r.CLI.Dir, name), []byte(text), 0o600))
}

// certificates saves the files of mutualTLS. renew replaces them, and the servers' too, with those of a new authority.
func certificates(r *rig.Rig) (servers *tls.Config, renew func()) {
	var current atomic.Pointer[tls.Config]
	renew = func() {
		authority := r.NewAuthority(rand.Text())
		client := r.Issue(authority, "client")
		current.Store(&tls.Config{
			Certificates: []tls.Certificate{r.Issue(authority, "server").Pair}, ClientCAs: authority.Pool(), ClientAuth: tls.RequireAndVerifyClientCert,
		})
		saveFile(r, "own-ca.pem", authority.Cert)
		saveFile(r, "client.pem", client.Cert)
		saveFile(r, "client.key", client.Key)
	}
	renew()
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return current.Load(), nil }}, renew
}

// keepProxy takes the results of a proxy's constructor, and closes the proxy when the case ends.
func keepProxy(r *rig.Rig) func(*loginproxy.Proxy, error) *loginproxy.Proxy {
	return func(p *loginproxy.Proxy, err error) *loginproxy.Proxy {
		r.Must(err)
		r.AtEnd(func(context.Context) error {
			if r.Failed() {
				r.Logf("the login proxy at %s saw:\n%.3000v", p.Addr(), p.Errors())
			}
			return p.Close()
		})
		return p
	}
}

// useAWS gives the product static credentials, and no other place to look for any.
func useAWS(r *rig.Rig, a *loginproxy.AWS) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			r.CLI.Env = append(r.CLI.Env, name+"=")
		}
	}
	none := filepath.Join(r.CLI.Dir, "no-such-file")
	r.CLI.Env = append(r.CLI.Env, "AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE="+none, "AWS_SHARED_CREDENTIALS_FILE="+none,
		"AWS_REGION="+a.Region, "AWS_ACCESS_KEY_ID="+a.KeyID, "AWS_SECRET_ACCESS_KEY="+a.SecretKey, "AWS_SESSION_TOKEN="+a.SessionToken)
}

func searchDomain(r *rig.Rig, secure *tls.Config, a *loginproxy.AWS) *httptest.Server {
	target, err := url.Parse(r.SearchURL)
	r.Must(err)
	quiet := log.New(io.Discard, "", 0) // connections are cut on purpose
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = quiet
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if err := a.CheckSearch(request); err != nil {
			http.Error(w, fmt.Sprintf(`{"message": %q}`, err), http.StatusForbidden)
			return
		}
		forward.ServeHTTP(w, request)
	}))
	server.TLS, server.Config.ErrorLog = secure, quiet
	server.StartTLS()
	r.Cleanup(server.Close)
	return server
}

// follows requires that a new change arrives.
func follows(r *rig.Rig) {
	r.Helper()
	r.Exec("UPDATE items SET name = '" + rand.Text() + "'")
	r.Wait()
	r.Equal("items", rig.ItemsOracle)
}

func hides(r *rig.Rig, output string, secrets ...string) {
	r.Helper()
	for _, secret := range secrets {
		if strings.Contains(output, secret) {
			r.Failf("the secret %s is in:\n%s", secret, rig.Abridge(output))
		}
	}
}

func TestLoginsByIAM(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		// A session token is long, and has characters that a URL escapes.
		aws := &loginproxy.AWS{Region: "eu-west-1", KeyID: "TESTKEY", SecretKey: rand.Text(), SessionToken: strings.Repeat(rand.Text(), 30) + "+/="}
		useAWS(r, aws)
		secure, renew := certificates(r)
		r.Exec("ALTER USER " + r.ID + " IDENTIFIED BY ''")
		database := keepProxy(r)(loginproxy.MySQL(r.MySQLProxy.Addr(), secure, aws.CheckRDS))
		broker := keepProxy(r)(loginproxy.Kafka(r.Broker, secure, aws.CheckMSK))
		domain := searchDomain(r, secure, aws)
		r.CreateItems(3)
		r.Configuref(rig.ItemsIndex+`
mysql: {url: null, servers: {eu: {url: "mysql://%[1]s@%[2]s/%[1]s", auth: aws_iam}}, tls: %[5]s}
elasticsearch: {url: %[3]q, aws: {region: eu-west-1}, tls: %[5]s}
kafka: {brokers: %[4]q, partitions: 1, sasl: {mechanism: AWS_MSK_IAM}, tls: %[5]s}
log: {level: debug}`, r.ID, database.Addr(), domain.URL, broker.Addr(), mutualTLS)

		for variables, patterns := range map[string][]string{
			"AWS_SECRET_ACCESS_KEY=wrong":               {"(?s)Access denied.*rds-db:connect", "(?s)does not match.*es:ESHttp", "kafka-cluster:Connect"},
			"AWS_SECRET_ACCESS_KEY= AWS_ACCESS_KEY_ID=": {"mysql.servers.eu: found no AWS", "elasticsearch: found no AWS", "kafka: found no AWS"},
			"AWS_REGION=": {`mysql.servers.eu.aws.region: .*AWS_REGION`},
		} {
			refused := r.CLI
			refused.Env = append(refused.Env[:len(refused.Env):len(refused.Env)], strings.Fields(variables)...)
			result, err := refused.Run(r.Ctx, "run", "--once")
			r.Must(err)
			for _, pattern := range patterns {
				r.Answered(result, 2, pattern)
			}
			hides(r, result.Stdout+result.Stderr, aws.SessionToken[:26])
		}

		running := r.Start("run")
		r.Wait()
		follows(r)

		// Every token so far expires, and no certificate so far is trusted.
		aws.NotBefore.Store(time.Now().Unix() + 1)
		renew()
		r.Until(func() error {
			if time.Now().Unix() < aws.NotBefore.Load() {
				return errors.New("a new token would be as old as the last")
			}
			return nil
		})
		database.Cut()
		broker.Cut()
		domain.CloseClientConnections()
		follows(r)
		running.MustStop()
		hides(r, running.Log(), aws.SecretKey, aws.SessionToken[:26])
	})
}

func TestLoginsFromRotatedFiles(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		var secret atomic.Value
		rotate := func() {
			next := rand.Text()
			r.Exec("ALTER USER " + r.ID + " IDENTIFIED BY '" + next + "'")
			secret.Store(next)
			saveFile(r, "secret", next+"\n")
		}
		rotate()
		secure, _ := certificates(r)
		broker := keepProxy(r)(loginproxy.Kafka(r.Broker, secure, func(_ string, message []byte) error {
			if string(message) != "\x00search\x00"+secret.Load().(string) {
				return errors.New("wrong password")
			}
			return nil
		}))
		r.CreateItems(3)
		r.Configuref(rig.ItemsIndex+`
mysql: {url: %q, password_file: secret}
elasticsearch: {url: %q, username: search, password_file: secret, tls: {ca_file: ca.pem}}
kafka: {brokers: %q, partitions: 1, sasl: {username: search, password_file: secret}, tls: %s}`,
			strings.Replace(r.MySQLURL, ":${MYSQL_PASSWORD}", "", 1), gateway(r, &secret), broker.Addr(), mutualTLS)
		running := r.Start("run")
		r.Wait()
		first := secret.Load().(string)

		rotate()
		broker.Cut()
		var kills string
		r.Must(r.DB.QueryRowContext(r.Ctx, "SELECT GROUP_CONCAT('KILL ', id SEPARATOR ';') FROM information_schema.processlist WHERE user = ?", r.ID).Scan(&kills))
		for kill := range strings.SplitSeq(kills, ";") {
			if _, err := r.DB.ExecContext(r.Ctx, kill); err != nil && !strings.Contains(err.Error(), "Unknown thread") {
				r.Must(err)
			}
		}
		follows(r)
		running.MustStop()
		hides(r, running.Log(), first, secret.Load().(string))
	})
}

func TestLoginsByOAuth(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		var secret, token atomic.Value
		var issued atomic.Int64
		rotate := func() {
			token.Store(rand.Text())
			secret.Store(rand.Text())
			saveFile(r, "secret", secret.Load().(string))
		}
		issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			id, given, _ := request.BasicAuth()
			if id != "search" || given != secret.Load() || request.FormValue("grant_type") != "client_credentials" || request.FormValue("scope") != "read write" {
				w.WriteHeader(http.StatusUnauthorized)
				fmt.Fprintf(w, `{"error": "invalid_client", "error_description": "not %s"}`, request.FormValue("client_secret"))
				return
			}
			issued.Add(1)
			fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 3600}`, token.Load())
		}))
		r.Cleanup(issuer.Close)
		secure, _ := certificates(r)
		broker := keepProxy(r)(loginproxy.Kafka(r.Broker, secure, func(mechanism string, message []byte) error {
			if mechanism != "OAUTHBEARER" || string(message) != fmt.Sprintf("n,,\x01auth=Bearer %s\x01logicalCluster=one\x01\x01", token.Load()) {
				return errors.New("wrong token")
			}
			return nil
		}))
		r.CreateItems(3)
		r.Configuref(rig.ItemsIndex+`kafka: {brokers: %q, partitions: 1, tls: %s, sasl: {mechanism: OAUTHBEARER, token_url: %q,
			client_id: search, client_secret_file: secret, scope: [read, write], extensions: {logicalCluster: one}}}`, broker.Addr(), mutualTLS, issuer.URL)
		rotate()
		saveFile(r, "secret", "mistyped")
		r.Answers(2, `kafka.sasl: .*401.*invalid_client not \*\*\*`, "run", "--once")

		rotate()
		running := r.Start("run")
		r.Wait()
		if issued.Load() != 1 {
			r.Failf("%d tokens were fetched, where one serves every connection", issued.Load())
		}
		rotate() // revokes a token that has an hour to run
		broker.Cut()
		follows(r)
		running.MustStop()
		hides(r, running.Log(), secret.Load().(string), token.Load().(string))
	})
}
