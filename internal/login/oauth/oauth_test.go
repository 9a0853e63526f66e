package oauth

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestRedirectDoesNotShowTheSecret(t *testing.T) {
	for _, c := range []struct {
		from, to string
		followed bool
	}{
		{"https://issuer/a", "https://other/b", true},
		{"https://issuer/a", "http://issuer/b", false},
		{"http://127.0.0.1/a", "http://other/b", false},
		{"http://127.0.0.1/a", "http://localhost:81/b", true},
		{"http://issuer/a", "http://issuer/b", true},
	} {
		request := func(address string) *http.Request {
			return httptest.NewRequestWithContext(t.Context(), http.MethodPost, address, nil)
		}
		if err := checkRedirect(request(c.to), []*http.Request{request(c.from)}); (err == nil) != c.followed {
			t.Errorf("%s to %s gives %v", c.from, c.to, err)
		}
	}
}
