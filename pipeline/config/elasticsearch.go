package config

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/login"
)

func readElasticsearch(s *section) Elasticsearch {
	defer s.close()
	address := s.get("url")
	e := Elasticsearch{
		CloudID:        s.get("cloud_id").text(),
		AWS:            readSigning(s.get("aws").section()),
		RequestTimeout: s.get("request_timeout").duration(time.Minute, time.Second, 5*time.Minute),
	}
	e.APIKey, e.TLS = s.secret("api_key", &e.Files), readTLS(s.get("tls"), "", &e.Files)
	var user *url.Userinfo
	// exposed is an address beyond loopback for which nobody chose plain HTTP.
	var exposed *value
	for _, item := range address.items() {
		for _, text := range splitURLs(item.urlText()) {
			u, err := parseNodeURL(text, e.TLS != nil)
			if err != nil {
				item.fail("%v; write it like https://host:9200", err)
				continue
			}
			if e.TLS == nil && !withScheme.MatchString(text) && !login.IsLoopback(u.Host) && !turnsTLSOff(s.get("tls")) {
				exposed = item
			}
			if u.User != nil {
				if user != nil && *user != *u.User {
					item.fail("the URLs have different logins; give one as username and password")
				}
				user, u.User = u.User, nil
			}
			e.URLs = append(e.URLs, u.String())
		}
	}
	e.Username, e.Password = s.login(user, &e.Files)
	switch {
	case len(e.URLs) == 0 && e.CloudID == "" && (address.kind != list || len(address.children) == 0):
		address.fail("missing: give the cluster's address, such as http://localhost:9200, or a cloud_id")
	case len(e.URLs) > maxAddresses:
		address.fail("there are %d addresses; give up to %d", len(e.URLs), maxAddresses)
	case len(e.URLs) > 0 && e.CloudID != "":
		s.get("cloud_id").fail("give url or cloud_id, not both")
	case e.AWS != nil && (e.APIKey != "" || e.Username != ""):
		s.get("aws").fail("signed requests carry no other login; give aws, an API key, or a username and password")
	case e.APIKey != "" && e.Username != "":
		s.get("api_key").fail("give an API key or a username and password, not both")
	case e.Password != "" && e.Username == "":
		s.get("username").fail("missing: a password needs a username")
	case exposed != nil && (e.Password != "" || e.APIKey != ""):
		exposed.fail("without a scheme, the login would cross the network in clear; start the address with https://, or with http:// to allow that")
	}
	return e
}

var nextURL = regexp.MustCompile(`,\s*(https?://)`)

// splitURLs cuts at commas, except at those that may be part of a password.
func splitURLs(text string) []string {
	if strings.Contains(text, "@") {
		return strings.Split(nextURL.ReplaceAllString(text, "\x00$1"), "\x00")
	}
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}

func parseNodeURL(text string, secure bool) (*url.URL, error) {
	u, err := parseURL(text)
	if err != nil {
		return nil, err
	}
	address, err := hostPort(u, "9200")
	if err != nil {
		return nil, err
	}
	switch {
	case u.RawQuery != "":
		return nil, errors.New("it cannot have parameters")
	case u.Scheme == "" && secure:
		u.Scheme, u.Host = "https", address
	case u.Scheme == "":
		u.Scheme, u.Host = "http", address
	case u.Scheme == "http" && secure:
		return nil, errors.New("elasticsearch.tls is set, but http:// would not use it")
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("its scheme is not http:// or https://")
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), ""
	return u, nil
}
