package rest

import (
	"encoding/base64"
	"net/http"
	"testing"
)

func TestCloudID(t *testing.T) {
	for decoded, want := range map[string]string{
		"cloud.example$abc$def":          "https://abc.cloud.example:443",
		"cloud.example:9243$abc$def":     "https://abc.cloud.example:9243",
		"cloud.example:9243$abc:444$def": "https://abc.cloud.example:444",
	} {
		u, err := cloudURL("my:label:" + base64.StdEncoding.EncodeToString([]byte(decoded)))
		if err != nil || u.String() != want {
			t.Errorf("got %v and %v, want %s", u, err, want)
		}
	}
}

func TestQuotedAPIKeyIsRedactedInEveryForm(t *testing.T) {
	const pair = "id:the-key"
	encoded := base64.StdEncoding.EncodeToString([]byte(pair))
	for _, given := range []string{pair, encoded} {
		c, err := New(Options{URLs: []string{"127.0.0.1"}, APIKey: given})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(c.Close)
		text := c.newStatusError(http.StatusUnauthorized, []byte(encoded+" is "+pair+", so the-key")).Text
		if text != "*** is ***, so ***" {
			t.Errorf("got %q", text)
		}
	}
}
