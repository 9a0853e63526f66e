package rest

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"strings"
	"unicode"

	"github.com/tidemark/tidemark/internal/model"
)

// nodeURLs never quotes a URL in an error: it may hold a password.
func nodeURLs(o Options) ([]*url.URL, error) {
	switch {
	case o.CloudID != "" && len(o.URLs) > 0:
		return nil, model.Misconfigured("elasticsearch", "there is both a url and a cloud id; remove one")
	case o.CloudID != "":
		u, err := cloudURL(o.CloudID)
		return []*url.URL{u}, err
	case len(o.URLs) == 0:
		return nil, model.Misconfigured("elasticsearch.url", "it is missing; write it as http://host:9200")
	}
	urls := make([]*url.URL, len(o.URLs))
	for i, text := range o.URLs {
		if !strings.Contains(text, "://") {
			text = "http://" + text
		}
		u, err := url.Parse(text)
		// An unescaped / ? or # in a password pushes the rest of it past the host.
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" ||
			u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.Path, "@") {
			return nil, model.Misconfigured("elasticsearch.url", "address %d is not of the form http[s]://[user:password@]host[:port][/path]; "+
				"percent-encode any special character in a password, or give the password separately", i+1)
		}
		u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), ""
		urls[i] = u
	}
	return urls, nil
}

// cloudURL decodes "label:base64(domain[:port]$cluster[:port]$...)".
func cloudURL(id string) (*url.URL, error) {
	encoded := strings.TrimSpace(id[strings.LastIndex(id, ":")+1:])
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if parts := strings.Split(string(decoded), "$"); err == nil && len(parts) >= 2 {
		domain, domainPort, _ := strings.Cut(parts[0], ":")
		cluster, port, _ := strings.Cut(parts[1], ":")
		u, err := url.Parse("https://" + cluster + "." + domain + ":" + cmp.Or(port, domainPort, "443"))
		if err == nil && domain != "" && cluster != "" {
			return u, nil
		}
	}
	return nil, model.Misconfigured("elasticsearch.cloud_id", "it is not a cloud id; copy the whole of it from the deployment's page")
}

type credentials struct {
	// authorization is the header's value, or "" to send none.
	authorization string
	secrets       []string
}

// withURLLogin returns the options with the user and password of their URLs.
func withURLLogin(o Options, urls []*url.URL) (Options, error) {
	var inURL *url.Userinfo
	for _, u := range urls {
		if inURL != nil && u.User != nil && u.User.String() != inURL.String() {
			return o, model.Misconfigured("elasticsearch.url", "the addresses hold different users or passwords; give the same one in each")
		}
		inURL = cmp.Or(inURL, u.User)
	}
	password, _ := inURL.Password()
	o.Username, o.Password = cmp.Or(o.Username, inURL.Username()), cmp.Or(o.Password, password)
	return o, nil
}

func chooseCredentials(user, password, apiKey string) (credentials, error) {
	switch key := strings.TrimSpace(apiKey); {
	case key != "" && (user != "" || password != ""):
		return credentials{}, model.Misconfigured("elasticsearch", "there is both an API key and a user; remove one")
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }):
		return credentials{}, model.Misconfigured("elasticsearch.api_key", "it holds a space or a character that no key has; give the encoded key alone")
	case key != "":
		token := key
		if strings.Contains(key, ":") {
			token = base64.StdEncoding.EncodeToString([]byte(key))
		}
		secrets := []string{token}
		// Whoever decodes the header holds "id:key", and may quote that or the key alone.
		if pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(token, "=")); err == nil {
			_, secret, _ := strings.Cut(string(pair), ":")
			secrets = append(secrets, string(pair), secret)
		}
		return credentials{"ApiKey " + token, secrets}, nil
	case user == "" && password != "":
		return credentials{}, model.Misconfigured("elasticsearch.username", "there is a password but no user; add one")
	case user != "":
		token := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
		return credentials{"Basic " + token, []string{token, password}}, nil
	}
	return credentials{}, nil
}
