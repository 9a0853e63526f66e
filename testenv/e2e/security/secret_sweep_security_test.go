//go:build security

package security

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// sweep holds, for each secret's name, the texts that would give it away.
type sweep map[string][]string

var plainRun = regexp.MustCompile(`[A-Za-z0-9]{12,}`)

// add looks for the secret's runs of letters and digits. No escaping alters
// those, and they show a secret that was cut at a special character too.
func (s sweep) add(name, secret string) {
	for _, run := range plainRun.FindAllString(secret, -1) {
		s.addExactly(name, run)
	}
}

func (s sweep) addExactly(name, text string) {
	s[name] = append(s[name], text, url.QueryEscape(text))
	// Base64 works in threes, so what comes before decides which of three forms it takes.
	for skip := range 3 {
		whole := []byte(text[skip : len(text)-(len(text)-skip)%3])
		s[name] = append(s[name], base64.StdEncoding.EncodeToString(whole), base64.URLEncoding.EncodeToString(whole))
	}
}

// find returns the names of the secrets in text.
func (s sweep) find(text string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(name string) bool {
		return !slices.ContainsFunc(s[name], func(form string) bool { return strings.Contains(text, form) })
	})
}

func TestSecuritySweepFindsEveryForm(t *testing.T) {
	secret := rand.Text() + "@/:+ &%#" + rand.Text()
	s := sweep{}
	s.add("password", secret)
	s.add("other", rand.Text())
	inJSON, err := json.Marshal(secret)
	if err != nil {
		t.Fatal(err)
	}
	head, tail, _ := strings.Cut(secret, "@")
	forms := []string{secret, head, tail, string(inJSON), url.QueryEscape(secret), url.UserPassword("u", secret).String()}
	for _, user := range []string{"a", "ab", "abc"} {
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(user+":"+secret)), base64.RawURLEncoding.EncodeToString([]byte(user+head)))
	}
	for _, form := range forms {
		if found := s.find(fmt.Sprintf("error=%q", form)); !slices.Equal(found, []string{"password"}) {
			t.Errorf("in %s: found %q", form, found)
		}
	}
}
