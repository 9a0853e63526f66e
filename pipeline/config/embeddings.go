package config

import (
	"crypto/tls"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tidemark/tidemark/internal/embedtext"
	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/model"
)

// Embedder is a server with OpenAI's embeddings API, and the model to ask it for.
type Embedder struct {
	// URL ends in /embeddings, but for its parameters. They may hold a key.
	URL   Secret
	Model string
	// Dimensions is zero for the model's own length.
	Dimensions int
	APIKey     Secret
	// APIKeyHeader is the header that holds the bare key. Empty sends it as a bearer token.
	APIKeyHeader string
	BatchSize    int
	// MaxTextsPerSecond is zero for no limit.
	MaxTextsPerSecond int
	RequestTimeout    time.Duration
	TLS               *tls.Config
	// Files are those that APIKey and TLS were read from. New requests follow their changes.
	Files login.Files
}

const (
	// maxDimensions is OpenSearch's limit. Elasticsearch has a lower one, which check knows.
	maxDimensions = 16_000
	maxEmbeddings = 16
	// maxBatchSize is OpenAI's limit.
	maxBatchSize = 2048
)

// readEmbedders refuses one model's name at two addresses. Vectors are told apart by that name, and a server
// with one model answers to any, so a text could get the other server's vector.
func readEmbedders(v *value) map[string]Embedder {
	type named struct {
		model      string
		dimensions int
	}
	type server struct{ embedder, address string }
	first := map[named]server{}
	return readEach(v, func(entry *value) Embedder {
		e := readEmbedder(entry)
		address, _, _ := strings.Cut(string(e.URL), "?")
		switch other, taken := first[named{e.Model, e.Dimensions}]; {
		case e.Model == "" || address == "":
		case !taken:
			first[named{e.Model, e.Dimensions}] = server{entry.key, address}
		case other.address != address:
			entry.fail("%s has a model of the same name at another address, and their vectors could not be told apart; "+
				"if it is one model, use one embedder, and otherwise give each model a name of its own", other.embedder)
		}
		return e
	})
}

func readEmbedder(v *value) Embedder {
	s := v.section()
	defer s.close()
	address, header := s.get("url"), s.get("api_key_header")
	address.required("the server's address, such as http://127.0.0.1:11434/v1")
	e := Embedder{
		Model:             s.get("model").required("the model's name at that server"),
		Dimensions:        s.get("dimensions").integer(0, 1, maxDimensions),
		BatchSize:         s.get("batch_size").integer(32, 1, maxBatchSize),
		MaxTextsPerSecond: s.get("max_texts_per_second").integer(0, 0, noLimit),
		RequestTimeout:    s.get("request_timeout").duration(time.Minute, time.Second, 10*time.Minute),
	}
	e.APIKey, e.TLS = Secret(strings.TrimSpace(string(s.secret("api_key", &e.Files)))), readTLS(s.get("tls"), "", &e.Files)
	if strings.ContainsFunc(string(e.APIKey), unicode.IsControl) {
		s.get("api_key").fail("the key has a line break or another control character; give the key alone")
	}
	if strings.ContainsFunc(header.text(), func(r rune) bool {
		return r > unicode.MaxASCII || r != '-' && r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}) {
		header.fail("give only the header's name, such as api-key")
	}
	u, err := parseEmbedderURL(address.urlText(), e.TLS != nil)
	if err != nil {
		if address.text() != "" {
			address.fail("%v; write it like https://host/v1", err)
		}
		return e
	}
	// Only `tls: false` allows it: people copy http:// from a local example without meaning that.
	if u.Scheme == "http" && !login.IsLoopback(u.Host) && (e.APIKey != "" || u.RawQuery != "") && !turnsTLSOff(s.get("tls")) {
		address.fail("the key would cross the network in clear; use https://, or set %s: false to allow that", s.pathOf("tls"))
	}
	e.URL, e.APIKeyHeader = Secret(u.String()), header.text()
	if strings.EqualFold(e.APIKeyHeader, "Authorization") {
		e.APIKeyHeader = ""
	} else if e.APIKeyHeader == "" && isAzure(u) {
		e.APIKeyHeader = "api-key"
	}
	return e
}

func isAzure(u *url.URL) bool {
	return strings.HasSuffix(u.Hostname(), ".openai.azure.com") || strings.Contains(u.Path, "/openai/deployments/") || u.Query().Has("api-version")
}

// parseEmbedderURL takes the API's base, the whole endpoint, or a bare host.
func parseEmbedderURL(text string, secure bool) (*url.URL, error) {
	u, err := parseURL(text)
	if err != nil {
		return nil, err
	}
	if _, err := hostPort(u, "443"); err != nil {
		return nil, err
	}
	switch {
	case u.User != nil:
		return nil, errors.New("it cannot hold a login, so give the key as api_key")
	case u.Scheme == "" && (secure || !login.IsLoopback(u.Host)):
		u.Scheme = "https"
	case u.Scheme == "":
		u.Scheme = "http"
	case u.Scheme == "http" && secure:
		return nil, errors.New("tls is set, but http:// would not use it")
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("its scheme is not http:// or https://")
	}
	path := strings.TrimRight(u.Path, "/")
	if path == "" {
		path = "/v1"
	}
	u.Path, u.RawPath = strings.TrimSuffix(path, "/embeddings")+"/embeddings", ""
	return u, nil
}

func (c *Config) readEmbeddings(v *value) map[string]model.Embedding {
	if len(v.children) > maxEmbeddings {
		v.fail("there are %d, and an index may have %d; remove some", len(v.children), maxEmbeddings)
		return nil
	}
	return readEach(v, c.readEmbedding)
}

func (c *Config) readEmbedding(v *value) model.Embedding {
	s := v.section()
	defer s.close()
	if strings.Contains(v.key, ".") || strings.HasPrefix(v.key, "_") {
		v.fail("a vector is a field at the top of the document; give it a name with no dot, and no _ at its start")
	}
	return model.Embedding{EmbeddingModel: c.chosenModel(s.get("embedder")), Text: readEmbeddedText(s.get("text")), Chunk: readChunking(s.get("chunk").section())}
}

func (c *Config) chosenModel(v *value) model.EmbeddingModel {
	name, names := v.text(), slices.Sorted(maps.Keys(c.Embedders))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	e, known := c.Embedders[name]
	switch {
	case len(names) == 0:
		v.fail("there is no embedder; add one at the top of the file, such as `embedders: {small: {url: \"http://127.0.0.1:11434/v1\", model: all-minilm}}`")
	case !known:
		v.fail("give one of the embedders: %s", strings.Join(names, ", "))
	}
	return model.EmbeddingModel{Embedder: name, Model: e.Model, Dimensions: e.Dimensions}
}

var doubleBraces = strings.NewReplacer("{", "{{", "}", "}}")

func readEmbeddedText(v *value) string {
	if v.kind == mapping {
		v.fail(`a template that starts with { needs quotes, as in "{title}"`)
		return ""
	}
	text := strings.TrimSpace(v.filled(func(_, value string) string { return doubleBraces.Replace(value) }))
	if text == "" {
		v.fail(`missing: give the text to embed, with fields in braces, such as "{title}\n{description}"`)
	} else if _, err := embedtext.Parse(text); err != nil {
		v.fail("%v", err)
	}
	return text
}

func readChunking(s *section) model.Chunking {
	defer s.close()
	size, overlap := s.get("size"), s.get("overlap")
	if !s.given() {
		return model.Chunking{}
	}
	c := model.Chunking{Size: size.integer(800, 20, 100_000), Overlap: overlap.integer(0, 0, 50_000)}
	if c.Overlap > c.Size/2 {
		overlap.fail("it may be at most half of size, which is %d", c.Size)
	}
	return c
}
