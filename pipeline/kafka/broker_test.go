//go:build full

package kafka

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/login/oauth"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/testenv"
)

const password = "hunter2-of-the-test"

// TestOwnBroker has the cases that stop a broker or need other settings.
func TestOwnBroker(t *testing.T) {
	t.Parallel()
	broker, err := testenv.StartKafka(t.Context(), testenv.KafkaOptions{Properties: map[string]string{
		"log.retention.check.interval.ms": "200", "log.initial.task.delay.ms": "0",
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS",
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := broker.Close(); err != nil {
			t.Error(err)
		}
	})
	var secure secureListener
	t.Run("retention", func(t *testing.T) { testRetention(newRigOn(t, broker.Addr(), 1)) })
	t.Run("restart", func(t *testing.T) {
		r := newRigOn(t, broker.Addr(), 2)
		secure = addSecureListener(r, broker)
		testRestart(r, broker)
	})
	t.Run("logins", func(t *testing.T) {
		r := newRigOn(t, broker.Addr(), 1)
		if secure.addr == "" { // run alone
			secure = addSecureListener(r, broker)
			r.must(broker.Stop())
			r.must(broker.Start(r.ctx))
		}
		testOAuth(r, secure)
		testLogins(r, secure)
	})
}

func testRetention(r *rig) {
	r.createTopic(nil)
	l, sink := r.lead(10, nil), &recorder{}
	// expire has the broker drop all that the log holds.
	expire := func() {
		r.setRetention("1")
		r.until("the log is empty", func() bool {
			starts, err := r.admin.logOffsets(r.ctx, kafkago.FirstOffset, []int{0})
			return err == nil && starts[0] == l.State().Ends[0]
		})
		r.setRetention("-1")
	}

	// With no commit yet, and the mark gone as well.
	l.put("lost")
	expire()
	stop := r.consume(sink)
	l.settle()
	stop()
	r.want(sink, 1)

	l.put("lost too")
	expire()
	l.put("a")
	stop = r.consume(sink)
	l.settle()
	stop()
	r.want(sink, 2, "a")

	// Expiry of what was applied is no loss.
	expire()
	l = r.lead(20, l)
	l.put("b")
	r.consume(sink)
	l.settle()
	r.want(sink, 2, "a", "b")
	if l.lost {
		r.Error("the new leader was told of a loss")
	}
}

func (r *rig) setRetention(ms string) {
	r.Helper()
	res, err := r.admin.client.IncrementalAlterConfigs(r.ctx, &kafkago.IncrementalAlterConfigsRequest{
		Resources: []kafkago.IncrementalAlterConfigsRequestResource{{
			ResourceType: kafkago.ResourceTypeTopic, ResourceName: r.options.Topic,
			Configs: []kafkago.IncrementalAlterConfigsRequestConfig{{Name: "retention.ms", Value: ms, ConfigOperation: kafkago.ConfigOperationSet}},
		}},
	})
	r.must(err)
	r.must(res.Resources[0].Error)
	r.until("the setting holds", func() bool {
		settings, err := r.admin.topicSettings(r.ctx, r.admin.client)
		return err == nil && settings["retention.ms"] == ms
	})
}

func testRestart(r *rig, broker *testenv.Kafka) {
	l, sink := r.lead(10, nil), &recorder{}
	holding, release := hold(sink)
	r.consume(sink)
	l.put(numbered(20)...)
	r.await("the sink is in mid-batch", holding)
	r.must(broker.Kill())
	release()

	done := make(chan error, 1)
	go func() { done <- errors.Join(l.Publish(r.ctx, l.events(numbered(20)...)), l.AwaitSinks(r.ctx)) }()
	if err := l.Check(r.ctx); err == nil || errors.Is(err, model.ErrEventsLost) || model.NeedsOperator(err) {
		r.Errorf("Check in the outage: %v, want an error that passes", err)
	}
	r.must(broker.Start(r.ctx))
	r.must(<-done)
	r.wantRising(sink, 20, 2)
	r.must(r.admin.retry(r.ctx, "check", func() error { return l.Check(r.ctx) }))
}

type secureListener struct {
	addr  string
	trust *tls.Config
}

// addSecureListener gives the broker, from its next start, a listener with TLS and logins.
func addSecureListener(r *rig, broker *testenv.Kafka) secureListener {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	r.must(err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	template.Subject.CommonName = "broker"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	r.must(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	r.must(err)
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	dir := filepath.Dir(broker.LogPath())
	keystore := filepath.Join(dir, "keystore.pem")
	r.must(os.WriteFile(keystore, append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), public...), 0o600))

	free, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	secure := secureListener{addr: free.Addr().String(), trust: &tls.Config{RootCAs: x509.NewCertPool()}}
	r.must(free.Close())
	secure.trust.RootCAs.AppendCertsFromPEM(public)

	path := filepath.Join(dir, "server.properties")
	settings, err := os.ReadFile(path)
	r.must(err)
	settings = regexp.MustCompile(`(?m)^(advertised\.)?listeners=.*$`).ReplaceAll(settings, []byte("${0},SECURE://"+secure.addr))
	settings = regexp.MustCompile(`(?m)^listener\.security\.protocol\.map=.*$`).ReplaceAll(settings, []byte("${0},SECURE:SASL_SSL"))
	settings = fmt.Appendf(settings, `
ssl.keystore.type=PEM
ssl.keystore.location=%s
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
listener.name.secure.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";
listener.name.secure.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_capture="%s";
listener.name.secure.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.secure.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
`, keystore, password)
	r.must(os.WriteFile(path, settings, 0o600))
	return secure
}

func testLogins(r *rig, secure secureListener) {
	admin, disconnect := r.admin.newClient()
	defer disconnect()
	r.addScramUsers(admin)
	as := func(mechanism, user, password string) *Transport {
		r.options.Brokers, r.options.TLS, r.options.SASL = []string{secure.addr}, secure.trust, SASL{mechanism, user, password}
		return r.transport()
	}
	refused := func(what string, err error, hint string) {
		r.Helper()
		if !model.IsError[*model.ConfigError](err) || !strings.Contains(err.Error(), hint) || strings.Contains(err.Error(), password) {
			r.Errorf("%s: %v, want a ConfigError about %q", what, err, hint)
		}
	}
	open := func(t *Transport) error {
		_, _, err := t.Open(r.ctx, 10, model.TransportState{})
		return err
	}
	refused("a wrong password", open(as("plain", "capture", password+"x")), "kafka.sasl")
	refused("a wrong password", as("scram-sha-256", "sink", password+"x").Consume(r.ctx, nil), "kafka.sasl")
	refused("a wrong password", as("plain", "capture", password+"x").Ping(r.ctx), "kafka.sasl")
	refused("no grants", open(as("plain", "capture", password)), "access to topic")
	r.options.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
	refused("an unknown certificate", open(r.transport()), "kafka.tls")

	// These are the least privileges that the docs give.
	topic, group := kafkago.ResourceTypeTopic, kafkago.ResourceTypeGroup
	r.grant(admin, "capture", topic, kafkago.ACLOperationTypeCreate, kafkago.ACLOperationTypeWrite, kafkago.ACLOperationTypeRead)
	r.grant(admin, "capture", group, kafkago.ACLOperationTypeDescribe)
	r.grant(admin, "sink", topic, kafkago.ACLOperationTypeRead)
	as("plain", "capture", password)
	l, sink := r.lead(10, nil), &recorder{}
	l.put("a")
	refused("no grant on the group", as("scram-sha-256", "sink", password).Consume(r.ctx, nil), "access to group")
	r.grant(admin, "sink", group, kafkago.ACLOperationTypeRead)
	r.consumeBy(as("scram-sha-256", "sink", password), sink)
	l.settle()
	r.must(l.Check(r.ctx))
	r.want(sink, 0, "a")

	checker := as("scram-sha-512", "checker", password)
	r.grant(admin, "checker", topic, kafkago.ACLOperationTypeDescribe)
	if found := complaints(checker.Check(r.ctx)); len(found) != 1 || found["kafka topic settings"] != model.Unchecked {
		r.Errorf("without DescribeConfigs: %v", found)
	}
	r.grant(admin, "checker", topic, kafkago.ACLOperationTypeDescribeConfigs)
	if found := complaints(checker.Check(r.ctx)); len(found) > 0 {
		r.Errorf("with DescribeConfigs: %v", found)
	}

	res, err := admin.AlterUserScramCredentials(r.ctx, &kafkago.AlterUserScramCredentialsRequest{
		Deletions: []kafkago.UserScramCredentialsDeletion{{Name: "checker", Mechanism: kafkago.ScramMechanismSha512}},
	})
	r.must(err)
	r.must(res.Results[0].Error)
	r.until("a login that worked is called rotated, and waited out", func() bool {
		err := checker.Ping(r.ctx)
		return err != nil && strings.Contains(err.Error(), "been rotated") && !model.NeedsOperator(err)
	})
}

// testOAuth uses the broker's built-in validator, which checks the claims of an unsigned token.
func testOAuth(r *rig, secure secureListener) {
	ping := func(life time.Duration) error {
		issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			encode := base64.RawURLEncoding.EncodeToString
			claims := fmt.Appendf(nil, `{"sub": "capture", "exp": %d}`, time.Now().Add(life).Unix())
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token": "%s.%s."}`, encode([]byte(`{"alg": "none"}`)), encode(claims))
		}))
		defer issuer.Close()
		o := r.options
		o.Brokers, o.TLS, o.Login = []string{secure.addr}, secure.trust, &login.Login{SASL: &oauth.Mechanism{
			TokenURL: issuer.URL, ClientSecret: func() string { return password }, Extensions: map[string]string{"pool": "one"},
		}}
		t, err := New(o)
		r.must(err)
		defer t.Close()
		r.until("the broker admits or refuses the token", func() bool {
			err = t.Ping(r.ctx)
			return err == nil || model.NeedsOperator(err)
		})
		return err
	}
	if err := ping(time.Hour); err == nil || !strings.Contains(err.Error(), "access to topic") {
		r.Errorf("a good token without grants: %v", err)
	}
	if err := ping(-time.Hour); !model.NeedsOperator(err) || !strings.Contains(err.Error(), "invalid_token") {
		r.Errorf("an expired token: %v", err)
	}
}

func (r *rig) addScramUsers(admin *kafkago.Client) {
	const iterations = 4096
	salt := []byte(rand.Text())
	short, shortErr := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
	long, longErr := pbkdf2.Key(sha512.New, password, salt, iterations, sha512.Size)
	r.must(errors.Join(shortErr, longErr))
	res, err := admin.AlterUserScramCredentials(r.ctx, &kafkago.AlterUserScramCredentialsRequest{
		Upsertions: []kafkago.UserScramCredentialsUpsertion{
			{Name: "sink", Mechanism: kafkago.ScramMechanismSha256, Iterations: iterations, Salt: salt, SaltedPassword: short},
			{Name: "checker", Mechanism: kafkago.ScramMechanismSha512, Iterations: iterations, Salt: salt, SaltedPassword: long},
		},
	})
	r.must(err)
	for _, result := range res.Results {
		r.must(result.Error)
	}
}

// grant allows operations on the rig's topic or group, which share a name.
func (r *rig) grant(admin *kafkago.Client, user string, resource kafkago.ResourceType, operations ...kafkago.ACLOperationType) {
	r.Helper()
	for _, operation := range operations {
		res, err := admin.CreateACLs(r.ctx, &kafkago.CreateACLsRequest{ACLs: []kafkago.ACLEntry{{
			ResourceType: resource, ResourceName: r.options.Topic, ResourcePatternType: kafkago.PatternTypeLiteral,
			Principal: "User:" + user, Host: "*", Operation: operation, PermissionType: kafkago.ACLPermissionTypeAllow,
		}}})
		r.must(err)
		r.must(errors.Join(res.Errors...))
		r.until("the broker knows of the grant", func() bool { return r.granted(r.ctx, admin, user, resource, operation) })
	}
}

func (r *rig) granted(ctx context.Context, admin *kafkago.Client, user string, resource kafkago.ResourceType, operation kafkago.ACLOperationType) bool {
	res, err := admin.DescribeACLs(ctx, &kafkago.DescribeACLsRequest{Filter: kafkago.ACLFilter{
		ResourceTypeFilter: resource, ResourceNameFilter: r.options.Topic, ResourcePatternTypeFilter: kafkago.PatternTypeLiteral,
		PrincipalFilter: "User:" + user, Operation: operation, PermissionType: kafkago.ACLPermissionTypeAllow,
	}})
	r.must(err)
	r.must(res.Error)
	return slices.ContainsFunc(res.Resources, func(found kafkago.ACLResource) bool { return len(found.ACLs) > 0 })
}
