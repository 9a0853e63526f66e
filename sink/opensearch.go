package sink

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// openSearchRequest calls an API that Elasticsearch, and so its client library, lacks.
type openSearchRequest struct {
	method, path string
	query        url.Values
}

// Do implements esapi.Request.
func (r openSearchRequest) Do(ctx context.Context, transport esapi.Transport) (*esapi.Response, error) {
	address := url.URL{Path: r.path, RawQuery: r.query.Encode()}
	request, err := http.NewRequestWithContext(ctx, r.method, address.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := transport.Perform(request) //nolint:bodyclose // the caller closes it
	if err != nil {
		return nil, err
	}
	return &esapi.Response{StatusCode: response.StatusCode, Header: response.Header, Body: response.Body}, nil
}

// openSearchMajor returns OpenSearch's major version, or 0 for another engine.
func (c *Client) openSearchMajor(ctx context.Context) (int, error) {
	var reply struct {
		Version struct {
			Distribution, Number string
		}
	}
	err := c.call(ctx, esapi.InfoRequest{}, &reply)
	if hasStatus(err, http.StatusMethodNotAllowed) { // Elasticsearch's minimal build
		return 0, nil
	}
	if err != nil || reply.Version.Distribution != "opensearch" {
		return 0, err
	}
	major, _, _ := strings.Cut(reply.Version.Number, ".")
	return strconv.Atoi(major)
}
