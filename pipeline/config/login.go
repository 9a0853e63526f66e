package config

import (
	"cmp"
	"crypto/tls"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/login"
)

// AWS asks for a login with the process's AWS identity.
type AWS struct {
	// Region is empty for the one in the server's address, or else the AWS SDK's.
	Region string
	// Service is the name under which requests to the cluster are signed.
	Service string
}

// OAuth says how to get tokens by the client credentials grant.
type OAuth struct {
	TokenURL, ClientID string
	ClientSecret       Secret
	Scopes             []string
	// Extensions go to the broker beside the token.
	Extensions map[string]string
}

const (
	awsIAM      = "aws_iam"
	mskIAM      = "AWS_MSK_IAM"
	oauthBearer = "OAUTHBEARER"
)

var regionName = regexp.MustCompile(`^[a-z]+(-[a-z0-9]+)+$`)

func readRegion(s *section) string {
	region := s.get("region")
	name := strings.ToLower(region.text())
	if name != "" && !regionName.MatchString(name) {
		region.fail("%q is not a region; give one such as eu-west-1", region.written)
	}
	return name
}

// readAWS reads the aws key of mysql or kafka, which has a meaning only if the setting named by needs is made.
func readAWS(v *value, used bool, needs string) *AWS {
	s := v.section()
	defer s.close()
	aws := &AWS{Region: readRegion(s)}
	if used {
		return aws
	}
	if aws.Region != "" {
		v.fail("it has no effect without %s; set that, or remove this", needs)
	}
	return nil
}

func readSigning(s *section) *AWS {
	defer s.close()
	aws := &AWS{Region: readRegion(s), Service: s.get("service").choice("es", "aoss")}
	if !s.given() {
		return nil
	}
	return aws
}

// readIAMTLS is readTLS for a connection that carries an IAM token, which whoever sees it can use.
func readIAMTLS(v *value, inURL string, files *login.Files) *tls.Config {
	if turnsTLSOff(v) {
		v.fail("an IAM login is sent only over TLS; remove this key, or give the CA as its ca_file")
	}
	return readTLS(v, cmp.Or(inURL, verifyFull), files)
}

// The keys of kafka.sasl that only some mechanisms take.
var (
	passwordKeys = []string{"username", "password", "password_file"}
	oauthKeys    = []string{"token_url", "client_id", "client_secret", "client_secret_file", "scope", "extensions", "allow_http"}
)

// readLogin reads kafka's sasl, aws and tls.
func (k *Kafka) readLogin(kafka *section) {
	s := kafka.get("sasl").section()
	defer s.close()
	var own []string
	if s.given() {
		k.SASL.Mechanism = s.get("mechanism").choice("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", mskIAM, oauthBearer)
	}
	switch k.SASL.Mechanism {
	case "", mskIAM:
	case oauthBearer:
		own, k.OAuth = oauthKeys, readOAuth(s, &k.Files)
	default:
		own = passwordKeys
		k.SASL.Username = s.get("username").required("the name to log in with")
		k.SASL.Password = s.requiredSecret("password", &k.Files)
	}
	for _, key := range slices.Concat(passwordKeys, oauthKeys) {
		if v := s.get(key); v.given() && !slices.Contains(own, key) {
			v.fail("the mechanism %s does not use it; remove it, or change kafka.sasl.mechanism", k.SASL.Mechanism)
		}
	}
	k.AWS = readAWS(kafka.get("aws"), k.SASL.Mechanism == mskIAM, "kafka.sasl.mechanism: "+mskIAM)
	if k.AWS != nil {
		k.TLS = readIAMTLS(kafka.get("tls"), "", &k.Files)
	} else {
		k.TLS = readTLS(kafka.get("tls"), "", &k.Files)
		k.AllowCleartext = turnsTLSOff(kafka.get("tls"))
	}
}

func (s *section) requiredSecret(key string, files *login.Files) Secret {
	secret := s.secret(key, files)
	if secret == "" && s.get(key+"_file").text() == "" {
		s.get(key).fail("missing: give %s or %[1]s_file", key)
	}
	return secret
}

// What RFC 7628 allows in an extension.
var (
	extensionName  = regexp.MustCompile(`^[A-Za-z]+$`)
	extensionValue = regexp.MustCompile(`^[ -~]+$`)
)

func readOAuth(s *section, files *login.Files) *OAuth {
	address := s.get("token_url")
	o := &OAuth{
		TokenURL:     address.required("the address that issues tokens"),
		ClientID:     s.get("client_id").required("the client's id at the issuer"),
		ClientSecret: s.requiredSecret("client_secret", files),
		Scopes:       strings.Fields(strings.Join(s.get("scope").names(), " ")),
		Extensions: readEach(s.get("extensions"), func(v *value) string {
			if !extensionName.MatchString(v.key) || v.key == "auth" || !extensionValue.MatchString(v.text()) {
				v.fail("an extension has a name of letters, other than auth, and a value of plain ASCII")
			}
			return v.text()
		}),
	}
	allowHTTP := s.get("allow_http").flag()
	switch u, err := url.Parse(o.TokenURL); {
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil:
		address.fail("write it like https://host/oauth2/token, without a login")
	case u.Scheme == "http" && !login.IsLoopback(u.Host) && !allowHTTP:
		address.fail("the client's secret would cross the network in clear; use https://, or set kafka.sasl.allow_http: true")
	}
	return o
}
