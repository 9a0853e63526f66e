// Package search reads Elasticsearch or OpenSearch as an application would, with
// none of the product's code. It never refreshes: being searchable is under test.
package search

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// Client talks to the engine at URL.
type Client struct {
	URL string
	// Local makes searches prefer the copies of shards that the node at URL holds.
	Local bool
}

// Hit is one document found by a search.
type Hit struct {
	Index   string          `json:"_index"`
	ID      string          `json:"_id"`
	Source  json.RawMessage `json:"_source"`
	Routing string          `json:"_routing"`
}

type searchResponse struct {
	ScrollID string `json:"_scroll_id"`
	TimedOut bool   `json:"timed_out"`
	Shards   struct {
		Failed int `json:"failed"`
	} `json:"_shards"`
	Hits struct {
		Hits []Hit `json:"hits"`
	} `json:"hits"`
}

// Do sends one request and returns the response, whatever its status.
func (c Client) Do(ctx context.Context, method, path string, body []byte) (status int, response []byte, err error) {
	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, nil, err
	}
	response, err = io.ReadAll(res.Body)
	return res.StatusCode, response, errors.Join(err, res.Body.Close())
}

func call[Response any](ctx context.Context, c Client, method, path string, body []byte) (Response, error) {
	var decoded Response
	status, response, err := c.Do(ctx, method, path, body)
	if err != nil {
		return decoded, err
	}
	if status/100 != 2 {
		return decoded, fmt.Errorf("%s %s: status %d: %s", method, path, status, response)
	}
	if err := json.Unmarshal(response, &decoded); err != nil {
		return decoded, fmt.Errorf("%s %s: %w", method, path, err)
	}
	return decoded, nil
}

func (c Client) page(ctx context.Context, path string, body []byte) (searchResponse, error) {
	res, err := call[searchResponse](ctx, c, http.MethodPost, path, body)
	if err == nil && (res.TimedOut || res.Shards.Failed > 0) {
		err = fmt.Errorf("POST %s: partial results (timed out: %t, failed shards: %d)", path, res.TimedOut, res.Shards.Failed)
	}
	return res, err
}

func (c Client) searchPath(index string, query url.Values) string {
	if c.Local {
		query.Set("preference", "_local")
	}
	return strings.TrimSuffix("/"+index+"/_search?"+query.Encode(), "?")
}

// Search runs a search request and returns its hits in order.
func (c Client) Search(ctx context.Context, index, request string) ([]Hit, error) {
	res, err := c.page(ctx, c.searchPath(index, url.Values{}), []byte(request))
	return res.Hits.Hits, err
}

// Copies returns the searchable copies of each id. Only routing can give one several.
// Unlike a GET by id, it sees only what was refreshed and obeys the alias's filter.
func (c Client) Copies(ctx context.Context, index string, ids ...string) (map[string][]Hit, error) {
	values, err := json.Marshal(ids)
	if err != nil {
		return nil, err
	}
	for size := len(ids) + 1; ; size *= 2 {
		hits, err := c.Search(ctx, index, fmt.Sprintf(`{"size":%d,"query":{"ids":{"values":%s}}}`, size, values))
		if err != nil {
			return nil, err
		}
		if len(hits) == size {
			continue
		}
		copies := make(map[string][]Hit, len(hits))
		for _, hit := range hits {
			copies[hit.ID] = append(copies[hit.ID], hit)
		}
		return copies, nil
	}
}

// Find returns the sources of those ids that are searchable. It fails if one is there twice.
func (c Client) Find(ctx context.Context, index string, ids ...string) (map[string]json.RawMessage, error) {
	copies, err := c.Copies(ctx, index, ids...)
	if err != nil {
		return nil, err
	}
	sources := make(map[string]json.RawMessage, len(copies))
	for id, hits := range copies {
		if len(hits) > 1 {
			return nil, fmt.Errorf("%s holds the id %q twice", index, id)
		}
		sources[id] = hits[0].Source
	}
	return sources, nil
}

// Count returns the number of searchable documents.
func (c Client) Count(ctx context.Context, index string) (int, error) {
	res, err := call[struct{ Count int }](ctx, c, http.MethodGet, "/"+index+"/_count", nil)
	return res.Count, err
}

// EachID scrolls through the id of every searchable document.
func (c Client) EachID(ctx context.Context, index string, visit func(id string)) error {
	res, err := c.page(ctx, c.searchPath(index, url.Values{"scroll": {"1m"}}), []byte(`{"size":5000,"_source":false,"sort":["_doc"]}`))
	for err == nil && len(res.Hits.Hits) > 0 {
		for _, hit := range res.Hits.Hits {
			visit(hit.ID)
		}
		res, err = c.page(ctx, "/_search/scroll", fmt.Appendf(nil, `{"scroll":"1m","scroll_id":%q}`, res.ScrollID))
	}
	if err != nil {
		return err
	}
	_, err = call[struct{}](ctx, c, http.MethodDelete, "/_search/scroll", fmt.Appendf(nil, `{"scroll_id":%q}`, res.ScrollID))
	return err
}

// DeleteIndexes deletes the indexes that match a pattern. It names each one, since
// Elasticsearch 8 refuses to delete by wildcard.
func (c Client) DeleteIndexes(ctx context.Context, pattern string) error {
	path := "/_cat/indices/" + pattern + "?format=json&h=index&expand_wildcards=all"
	listed, err := call[[]struct{ Index string }](ctx, c, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	for _, row := range listed {
		if _, err := call[struct{}](ctx, c, http.MethodDelete, "/"+row.Index, nil); err != nil {
			return err
		}
	}
	return nil
}
