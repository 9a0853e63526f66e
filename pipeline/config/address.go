package config

import (
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/login"

	"github.com/tidemark/tidemark/internal/urltext"
)

var (
	withScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+_:]*://`)
	// These match a URL that has reached its password.
	atPassword          = regexp.MustCompile(`^[^:/]*:`)
	atPasswordParameter = regexp.MustCompile(`(?i)[?&](password|user)=[^&]*$`)
	loginParameter      = regexp.MustCompile(`(?i)/[^@]*[?&](password|user)=`)
)

// urlText expands a URL's variables. One that stands for a password is escaped,
// so that it may hold any character.
func (v *value) urlText() string {
	pieces, text := v.pieces(), ""
	for i, p := range pieces {
		beforeHost := slices.ContainsFunc(pieces[i+1:], func(later piece) bool { return !later.variable && strings.Contains(later.text, "@") })
		inLogin := beforeHost && atPassword.MatchString(withScheme.ReplaceAllString(text, ""))
		if p.variable && (inLogin || atPasswordParameter.MatchString(text)) {
			p.text = urltext.Escape(p.text)
		}
		text += p.text
	}
	return strings.TrimSpace(text)
}

// parseURL is more lenient about the login than url.Parse, since people seldom
// escape a password. Unlike url.Parse's, its errors do not quote the text.
func parseURL(text string) (*url.URL, error) {
	scheme := withScheme.FindString(text)
	rest := text[len(scheme):]
	var login *url.Userinfo
	end := len(rest)
	if parameter := loginParameter.FindStringIndex(rest); parameter != nil {
		end = parameter[1]
	}
	if at := strings.LastIndex(rest[:end], "@"); at >= 0 {
		name, password, _ := strings.Cut(rest[:at], ":")
		login, rest = url.UserPassword(unescape(name), unescape(password)), rest[at+1:]
	}
	rest, query, _ := strings.Cut(rest, "?")
	u, err := url.Parse("//" + rest)
	if err != nil || u.Fragment != "" {
		return nil, errors.New("cannot read its host, port and path")
	}
	u.Scheme, u.User, u.RawQuery = strings.ToLower(strings.TrimSuffix(scheme, "://")), login, query
	return u, nil
}

// unescape takes text with a stray % to have been written without escapes.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

var hostName = regexp.MustCompile(`^[\pL\pN_.-]+$`)

// hostPort returns the URL's address, with the port filled in if it has none.
func hostPort(u *url.URL, port string) (string, error) {
	host := u.Hostname()
	if !hostName.MatchString(host) && !strings.HasPrefix(u.Host, "[") {
		return "", errors.New("it does not name one host")
	}
	if u.Port() != "" {
		port = u.Port()
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return "", errors.New("its port is not from 1 to 65535")
	}
	return net.JoinHostPort(host, port), nil
}

// login joins the credentials in a URL with those given as keys beside it.
func (s *section) login(inURL *url.Userinfo, files *login.Files) (string, Secret) {
	name, password := s.get("username").text(), s.secret("password", files)
	if other := inURL.Username(); other != "" {
		if name != "" && name != other {
			s.get("username").fail("the URL names another user; give the user once")
		}
		name = other
	}
	if other, _ := inURL.Password(); other != "" {
		if password != "" && string(password) != other {
			s.get("password").fail("the URL has another password; give the password once")
		}
		password = Secret(other)
	}
	return name, password
}
