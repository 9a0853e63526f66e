//go:build security

package security

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv"
)

// documented returns the code block of a language in docs/security.md, so that
// the privileges under test are the ones that users paste.
func (v *vault) documented(language string) string {
	block := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(v.page)
	if block == nil {
		v.Failf("docs/security.md has no %s block", language)
	}
	return block[1]
}

func (v *vault) mysqlOptions() testenv.MySQLOptions {
	return testenv.MySQLOptions{Args: []string{
		"--ssl-ca=" + v.file("ca.pem"), "--ssl-cert=" + v.file("server.pem"), "--ssl-key=" + v.file("server.key"),
	}}
}

func (v *vault) addMySQLUsers() {
	_, err := v.Open(v.mysql.DSN("")).ExecContext(v.Ctx,
		"CREATE DATABASE shop;\n"+strings.ReplaceAll(v.documented("sql"), "PASSWORD", v.secrets["mysql"]))
	v.Must(err)
}

func (v *vault) kafkaOptions() testenv.KafkaOptions {
	const module, listener = "org.apache.kafka.common.security.", "listener.name.sasl_ssl."
	return testenv.KafkaOptions{Listeners: []string{"SSL", "SASL_SSL"}, Properties: map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":           "User:ANONYMOUS", // the test itself, on the plain listener

		"ssl.keystore.type":              "PEM",
		"ssl.keystore.key":               v.server.Key,
		"ssl.keystore.certificate.chain": v.server.Cert,
		"ssl.truststore.type":            "PEM",
		"ssl.truststore.certificates":    v.authority.Cert,
		"ssl.principal.mapping.rules":    "RULE:^CN=(.*)$/$1/",
		"ssl.client.auth":                "required",
		listener + "ssl.client.auth":     "required", // a SASL listener ignores the general setting

		"sasl.enabled.mechanisms":                   "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		listener + "plain.sasl.jaas.config":         module + `plain.PlainLoginModule required user_capture="` + v.secrets["kafka"] + `";`,
		listener + "scram-sha-256.sasl.jaas.config": module + "scram.ScramLoginModule required;",
		listener + "scram-sha-512.sasl.jaas.config": module + "scram.ScramLoginModule required;",
	}}
}

// addKafkaUsers adds the documented users, and one named all with the grants of them all.
func (v *vault) addKafkaUsers() {
	const iterations = 4096
	admin, salt := v.KafkaClient(), []byte(rand.Text())
	short, shortErr := pbkdf2.Key(sha256.New, v.secrets["kafka"], salt, iterations, sha256.Size)
	long, longErr := pbkdf2.Key(sha512.New, v.secrets["kafka"], salt, iterations, sha512.Size)
	v.Must(errors.Join(shortErr, longErr))
	users, err := admin.AlterUserScramCredentials(v.Ctx, &kafka.AlterUserScramCredentialsRequest{
		Upsertions: []kafka.UserScramCredentialsUpsertion{
			{Name: "sink", Mechanism: kafka.ScramMechanismSha256, Iterations: iterations, Salt: salt, SaltedPassword: short},
			{Name: "checker", Mechanism: kafka.ScramMechanismSha512, Iterations: iterations, Salt: salt, SaltedPassword: long},
			{Name: "all", Mechanism: kafka.ScramMechanismSha512, Iterations: iterations, Salt: salt, SaltedPassword: long},
		},
	})
	v.Must(err)
	for _, result := range users.Results {
		v.Must(result.Error)
	}

	var grants []kafka.ACLEntry
	command := regexp.MustCompile(`(?m)^allow --allow-principal (\S+) --(topic|group) (\S+) --operation (.*)$`)
	for _, words := range command.FindAllStringSubmatch(v.documented("sh"), -1) {
		grant := kafka.ACLEntry{ResourceName: words[3], ResourcePatternType: kafka.PatternTypeLiteral, Host: "*", PermissionType: kafka.ACLPermissionTypeAllow}
		v.Must(grant.ResourceType.UnmarshalText([]byte(words[2])))
		for operation := range strings.SplitSeq(words[4], " --operation ") {
			v.Must(grant.Operation.UnmarshalText([]byte(operation)))
			for _, grant.Principal = range []string{words[1], "User:all"} {
				if !slices.Contains(grants, grant) {
					grants = append(grants, grant)
				}
			}
		}
	}
	created, err := admin.CreateACLs(v.Ctx, &kafka.CreateACLsRequest{ACLs: grants})
	v.Must(err)
	v.Must(errors.Join(created.Errors...))
	// The broker learns of them in order, after the users.
	v.Until(func() error {
		listed, err := admin.DescribeACLs(v.Ctx, &kafka.DescribeACLsRequest{Filter: kafka.ACLFilter{
			ResourceTypeFilter: kafka.ResourceTypeAny, ResourcePatternTypeFilter: kafka.PatternTypeAny,
			Operation: kafka.ACLOperationTypeAny, PermissionType: kafka.ACLPermissionTypeAny,
		}})
		if err != nil {
			return err
		}
		known := 0
		for _, resource := range listed.Resources {
			known += len(resource.ACLs)
		}
		if known != len(grants) {
			return errors.Join(fmt.Errorf("the broker knows %d of %d grants", known, len(grants)), listed.Error)
		}
		return nil
	})
}

// searchOptions puts the users in files, because the test build cannot create
// the index that the user and API key endpoints need.
func (v *vault) searchOptions() testenv.SearchOptions {
	least := strings.Join(strings.Fields(strings.ReplaceAll(v.documented("json"), "products", v.Alias("items"))), " ")
	roles := map[string]string{
		"search":    least,
		"rehearser": strings.Replace(least, `"monitor"`, `"monitor", "manage_index_templates"`, 1),
		"reader":    strings.Replace(least, `, "write"`, "", 1),
		"admin":     `{"cluster": ["all"], "indices": [{"names": ["*"], "privileges": ["all"]}]}`,
	}
	salt, encode := []byte(rand.Text() + rand.Text())[:32], base64.StdEncoding.EncodeToString
	hash, err := pbkdf2.Key(sha512.New, v.secrets["search"], salt, 10_000, 32)
	v.Must(err)
	files := map[string]string{"ca.pem": v.authority.Cert, "server.pem": v.server.Cert, "server.key": v.server.Key}
	for user, role := range roles {
		files["roles.yml"] += user + "_role: " + role + "\n"
		files["users_roles"] += user + "_role:" + user + "\n"
		files["users"] += user + ":{PBKDF2}10000$" + encode(salt) + "$" + encode(hash) + "\n"
	}
	return testenv.SearchOptions{Engine: "elasticsearch-8", Files: files, HTTPS: v.signedIn("admin"), Settings: map[string]string{
		"xpack.security.enabled":                          "true",
		"xpack.security.http.ssl.enabled":                 "true",
		"xpack.security.http.ssl.certificate":             "server.pem",
		"xpack.security.http.ssl.key":                     "server.key",
		"xpack.security.http.ssl.certificate_authorities": "ca.pem",
		"xpack.security.http.ssl.client_authentication":   "required",
	}}
}

// searchLogin sends each request to Elasticsearch as one user.
type searchLogin struct {
	user, password string
	transport      *http.Transport
}

func (v *vault) signedIn(user string) searchLogin {
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: v.authority.Pool(), Certificates: []tls.Certificate{v.client.Pair}}}
	v.Cleanup(transport.CloseIdleConnections)
	return searchLogin{user, v.secrets["search"], transport}
}

func (l searchLogin) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.SetBasicAuth(l.user, l.password)
	return l.transport.RoundTrip(request)
}

func (v *vault) proxyAs(user string) http.Handler {
	target, err := url.Parse(v.elastic.URL())
	v.Must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = v.signedIn(user)
	return proxy
}

// startKeyGateway stands in for a cluster that issued the API key. Like a careless
// gateway, it quotes what it refuses, decoded too. It returns its address.
func (v *vault) startKeyGateway() string {
	proxy := v.proxyAs("search")
	gateway := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		header := request.Header.Get("Authorization")
		key, isKey := strings.CutPrefix(header, "ApiKey ")
		decoded, err := base64.StdEncoding.DecodeString(key)
		if !isKey || err != nil || string(decoded) != "id:"+v.secrets["api-key"] {
			http.Error(w, fmt.Sprintf("refused %s (%s)", header, decoded), http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, request)
	}))
	gateway.TLS = &tls.Config{Certificates: []tls.Certificate{v.server.Pair}}
	gateway.StartTLS()
	v.Cleanup(gateway.Close)
	return gateway.Listener.Addr().String()
}

// cloudID names a loopback address: the host is the cluster, a dot and the domain.
func cloudID(addr string) string {
	cluster, domain, _ := strings.Cut(addr, ".")
	return "test:" + base64.StdEncoding.EncodeToString([]byte(domain+"$"+cluster+"$kibana"))
}
