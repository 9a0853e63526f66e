package config

import (
	"fmt"
	"strings"
	"testing"
)

func withEmbedder(embedder string) (*Config, error) {
	return Parse([]byte("name: shop\nmysql: {url: u@db/shop}\nelasticsearch: {url: search}\nindexes: {items: {table: items}}\nembedders: {small: {model: m, " + embedder + "}}"))
}

func TestEmbedderAddresses(t *testing.T) {
	for written, want := range map[string]string{
		`url: "localhost:11434"`:                                    "http://localhost:11434/v1/embeddings ",
		`url: "models.test/v1/", api_key: hush`:                     "https://models.test/v1/embeddings ",
		`url: "http://models.test/api/embeddings"`:                  "http://models.test/api/embeddings ",
		`url: "http://models.test/v1", api_key: hush, tls: false`:   "http://models.test/v1/embeddings ",
		`url: "https://a.test/openai/deployments/d?api-version=1"`:  "https://a.test/openai/deployments/d/embeddings?api-version=1 api-key",
		`url: "https://a.test/v1?code=hush", api_key_header: X-Key`: "https://a.test/v1/embeddings?code=hush X-Key",
	} {
		c, err := withEmbedder(written)
		if err != nil {
			t.Fatal(err)
		}
		if e := c.Embedders["small"]; string(e.URL)+" "+e.APIKeyHeader != want || strings.Contains(fmt.Sprintf("%+v", e), "hush") {
			t.Errorf("%s gives %s in %+v", written, string(e.URL), e)
		}
	}
}

func TestEmbedderMistakes(t *testing.T) {
	for written, want := range map[string]string{
		`url: "http://models.test/v1", api_key: hush`: "in clear",
		`url: "https://u:hush@models.test"`:           "as api_key",
		`url: "ftp://models.test?k=hush"`:             "scheme",
		`url: localhost, api_key: "hush\nmore"`:       "line break",
		`url: localhost, api_key_header: "k: hush"`:   "header's name",
		`url: localhost, dimension: 3`:                "did you mean dimensions",
		`dimensions: 3`:                               "url: missing",
	} {
		if _, err := withEmbedder(written); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s gives %v", written, err)
		}
	}
}

func TestOneModelsNameAtTwoAddressesIsRefused(t *testing.T) {
	for other, refused := range map[string]bool{
		`url: "localhost:2", model: m`:                true,
		`url: "localhost:2", model: n`:                false,
		`url: "localhost:2", model: m, dimensions: 3`: false,
		`url: "localhost:1/v1?key=hush", model: m`:    false,
	} {
		_, err := withEmbedder(`url: "localhost:1"}, large: {` + other)
		if refused != (err != nil) || refused && !strings.Contains(err.Error(), "small has a model of the same name") {
			t.Errorf("%s gives %v", other, err)
		}
	}
}
