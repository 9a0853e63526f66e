package rest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
)

const (
	clusterPath = "/_cluster/state/version"
	// memberFor is how long a node's word on its cluster holds.
	memberFor = 10 * time.Second
	// unelected is the cluster UUID of a node that has not joined a cluster yet.
	unelected    = "_na_"
	maxInfoBytes = 1 << 20
)

// oneCluster lets a request go to one of several nodes only once that node has named the same
// cluster as the others. Otherwise writes would be spread over two, and each would lack some.
type oneCluster struct {
	next  http.RoundTripper
	nodes []*url.URL

	mu sync.Mutex
	// uuid is the cluster's, and members has the time at which each node last gave it.
	uuid    string
	members map[*url.URL]time.Time
	// split, once set, fails every request: nothing says which of the clusters is meant.
	split error
}

func (o *oneCluster) RoundTrip(request *http.Request) (*http.Response, error) {
	refusal, err := o.admit(request.Context(), o.nodeOf(request.URL))
	if refusal == nil && err == nil {
		return o.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close() // it is in memory
	}
	return refusal, err
}

// nodeOf allows for nodes that one proxy tells apart by their paths.
func (o *oneCluster) nodeOf(u *url.URL) (found *url.URL) {
	for _, node := range o.nodes {
		if node.Host == u.Host && strings.HasPrefix(u.Path+"/", node.Path+"/") && (found == nil || len(node.Path) > len(found.Path)) {
			found = node
		}
	}
	return found
}

// admit asks a node for its cluster, unless it has said lately. It returns the answer of a node
// that is busy or refuses the login, which the request itself would have met.
func (o *oneCluster) admit(ctx context.Context, node *url.URL) (refusal *http.Response, _ error) {
	o.mu.Lock()
	split, asked := o.split, o.members[node]
	o.mu.Unlock()
	if split != nil || len(o.nodes) == 1 || time.Since(asked) < memberFor {
		return nil, split
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, node.String()+clusterPath, nil)
	if err != nil {
		return nil, err
	}
	response, err := o.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if s := response.StatusCode; s == http.StatusUnauthorized || s == http.StatusTooManyRequests || s >= http.StatusInternalServerError {
		return response, nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxInfoBytes))
	if err != nil {
		return nil, err
	}
	var info struct {
		UUID string `json:"cluster_uuid"`
	}
	switch {
	case json.Unmarshal(body, &info) != nil || info.UUID == "":
		return nil, model.Mistake("elasticsearch.url", "%s does not say which cluster it is in: GET %s gives status %d and no cluster_uuid", node, clusterPath, response.StatusCode).
			Fix("grant the cluster privilege monitor, or give only one address")
	case info.UUID == unelected:
		return nil, fmt.Errorf("%s has not joined a cluster yet", node)
	}
	return nil, o.note(node, info.UUID)
}

func (o *oneCluster) note(node *url.URL, uuid string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, member := o.members[node]
	switch {
	case o.split != nil:
	case uuid == o.uuid:
		o.members[node] = time.Now()
	case member || o.uuid == "": // a cluster that was created again needs every node's word anew
		o.uuid, o.members = uuid, map[*url.URL]time.Time{node: time.Now()}
	default:
		for other := range o.members {
			o.split = model.Mistake("elasticsearch.url", "%s is in cluster %s, and %s in cluster %s", other, o.uuid, node, uuid).
				Fix("list only nodes of one cluster")
		}
	}
	return o.split
}

// survey asks every node at once, and returns the mistake that this shows, if any. A node that
// does not answer is asked again before it is used.
func (o *oneCluster) survey(ctx context.Context) error {
	errs := make([]error, len(o.nodes))
	async.Each(o.nodes, func(i int, node *url.URL) {
		var refusal *http.Response
		refusal, errs[i] = o.admit(ctx, node)
		if refusal != nil {
			errs[i] = refusal.Body.Close()
		}
	})
	return lists.First(errs, func(err error) bool { return model.NeedsOperator(err) && !model.IsError[*model.LoginError](err) })
}
