package loginproxy

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"
)

// AWS checks signatures of version 4 for one identity. It does not use the SDK that makes them.
type AWS struct {
	Region, KeyID, SecretKey, SessionToken string
	// NotBefore, in Unix seconds, expires all that was signed earlier.
	NotBefore atomic.Int64
}

// signed is what a signature covers.
type signed struct {
	service, method, path string
	query                 url.Values
	// header has the signed headers, with the host.
	header                                    http.Header
	body                                      []byte
	credential, date, token, names, signature string
}

func (a *AWS) check(s signed) error {
	at, err := time.Parse("20060102T150405Z", s.date)
	if err != nil {
		return err
	}
	scope := []string{s.date[:8], a.Region, s.service, "aws4_request"}
	switch {
	case s.credential != a.KeyID+"/"+strings.Join(scope, "/"):
		return fmt.Errorf("the credential is %s", s.credential)
	case s.token != a.SessionToken:
		return errors.New("the session token is wrong")
	case at.Unix() < a.NotBefore.Load() || time.Since(at).Abs() > 5*time.Minute:
		return errors.New("the signature has expired")
	case !strings.Contains(s.names, "host"):
		return errors.New("the host is not signed")
	}
	var headers, segments []string
	for name := range strings.SplitSeq(s.names, ";") {
		headers = append(headers, name+":"+strings.Join(s.header.Values(name), ",")+"\n")
	}
	for segment := range strings.SplitSeq(s.path, "/") {
		segments = append(segments, url.QueryEscape(segment)) // a second time
	}
	canonical := strings.Join([]string{s.method, strings.Join(segments, "/"), strings.ReplaceAll(s.query.Encode(), "+", "%20"),
		strings.Join(headers, ""), s.names, fmt.Sprintf("%x", sha256.Sum256(s.body))}, "\n")
	key := []byte("AWS4" + a.SecretKey)
	for _, text := range append(scope, fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", s.date, strings.Join(scope, "/"), sha256.Sum256([]byte(canonical)))) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		key = mac.Sum(nil)
	}
	if fmt.Sprintf("%x", key) != s.signature {
		// Like AWS, this quotes the request, with its session token.
		return fmt.Errorf("the signature does not match that of %q", canonical)
	}
	return nil
}

func (a *AWS) checkPresigned(service, host string, query url.Values) error {
	signature := query.Get("X-Amz-Signature")
	query.Del("X-Amz-Signature")
	return a.check(signed{
		service: service, method: http.MethodGet, path: "/", query: query, header: http.Header{"Host": {host}}, signature: signature,
		credential: query.Get("X-Amz-Credential"), date: query.Get("X-Amz-Date"), token: query.Get("X-Amz-Security-Token"), names: query.Get("X-Amz-SignedHeaders"),
	})
}

// CheckRDS checks a database user's token.
func (a *AWS) CheckRDS(address, user, token string) error {
	u, err := url.Parse("https://" + token)
	if err != nil {
		return err
	}
	query := u.Query()
	if u.Host != address || query.Get("Action") != "connect" || query.Get("DBUser") != user {
		return errors.New("the token is for another server, action or user")
	}
	return a.checkPresigned("rds-db", address, query)
}

// CheckMSK checks the SASL message of a broker on loopback.
func (a *AWS) CheckMSK(mechanism string, message []byte) error {
	var fields map[string]string
	if err := json.Unmarshal(message, &fields); err != nil {
		return err
	}
	if mechanism != "AWS_MSK_IAM" || fields["version"] != "2020_10_22" || fields["action"] != "kafka-cluster:Connect" {
		return errors.New("the mechanism, version or action is wrong")
	}
	query := url.Values{}
	for name := range strings.FieldsSeq("Action X-Amz-Algorithm X-Amz-Credential X-Amz-Date X-Amz-Expires X-Amz-Security-Token X-Amz-SignedHeaders X-Amz-Signature") {
		query.Set(name, fields[strings.ToLower(name)])
	}
	return a.checkPresigned("kafka-cluster", "127.0.0.1", query)
}

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)$`)

// CheckSearch checks a request to a search domain, and leaves its body to be read.
func (a *AWS) CheckSearch(r *http.Request) error {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return errors.New("the request is not signed")
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	header := r.Header.Clone()
	header.Set("Host", r.Host)
	return a.check(signed{
		service: "es", method: r.Method, path: r.URL.EscapedPath(), query: r.URL.Query(), header: header, body: body,
		credential: parts[1], names: parts[2], signature: parts[3], date: header.Get("X-Amz-Date"), token: header.Get("X-Amz-Security-Token"),
	})
}
