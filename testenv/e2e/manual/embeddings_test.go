package manual

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/search"
)

// embeddingsPage has a table of its own, and needs a real model.
const embeddingsPage = "docs/embeddings.md"

func TestDocsEmbeddingsFindAKettleByWhatItIsFor(t *testing.T) {
	t.Parallel()
	const shownURL, kettle = "http://127.0.0.1:11434/v1", "2"
	p, r := readPage(t, embeddingsPage), rig.New(t, rig.Setup{})
	if len(p.blocks) != 4 {
		t.Fatal("the recipe is a table, a configuration, a request to the model and a search")
	}
	ollama, err := testenv.StartOllama(r.Ctx)
	r.Must(err)
	t.Cleanup(func() { r.Must(ollama.Close()) })
	r.Exec(p.blocks[0].text)
	configureExample(r, completeExample(t, strings.ReplaceAll(p.blocks[1].text, shownURL, ollama.URL())))
	_, node, err := r.Engine.Do(r.Ctx, http.MethodGet, "/_nodes/_local/plugins", nil)
	r.Must(err)
	elasticsearch := r.ServerIs("elasticsearch8")
	if elasticsearch && strings.Contains(string(node), `"version":"7.`) || !elasticsearch && !strings.Contains(string(node), "opensearch-knn") {
		r.Check(2, "cannot search vectors")
		return
	}
	r.Check(0, "ok embedders.small: .* 384 numbers")
	warnsOnlyOf(r)
	r.Tidemark("run", "--once")

	path, request, _ := strings.Cut(strings.TrimPrefix(p.blocks[2].text, "POST "+shownURL), "\n")
	_, body, err := search.Client{URL: ollama.URL()}.Do(r.Ctx, http.MethodPost, path, []byte(request))
	r.Must(err)
	var answer struct {
		Data []struct{ Embedding json.RawMessage }
	}
	if json.Unmarshal(body, &answer) != nil || len(answer.Data) != 1 {
		r.Failf("the model answers %s", body)
	}
	_, hybrid, _ := strings.Cut(p.blocks[3].text, "\n")
	knn := regexp.MustCompile(`\{"knn": .*?\}\}`).FindString(hybrid)
	if !elasticsearch {
		own := regexp.MustCompile("`(\\{\"knn\".*?)`").FindStringSubmatch(p.prose)[1]
		hybrid, knn = strings.Replace(hybrid, knn, own, 1), own
	}
	inPassages := strings.NewReplacer(`"field": "vector"`, `"field": "passages.vector"`, `{"vector": {`, `{"passages.vector": {`).Replace(knn)
	for _, query := range []string{hybrid, fmt.Sprintf(`{"query": %s}`, knn), fmt.Sprintf(`{"query": {"nested": {"path": "passages", "query": %s}}}`, inPassages)} {
		hits, err := r.Engine.Search(r.Ctx, r.Alias("goods"), strings.Replace(query, "VECTOR", string(answer.Data[0].Embedding), 1))
		r.Must(err)
		if len(hits) != 3 || hits[0].ID != kettle {
			r.Failf("%s finds %.200s", query, hits)
		}
	}
}
