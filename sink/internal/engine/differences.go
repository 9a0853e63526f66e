package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// This file has what only some engines need: Elastic Serverless and other managed clusters, and
// OpenSearch with its ISM policies. Their field types are in mapping/types.go.

var (
	// Elastic Serverless names the settings that it keeps to itself.
	unavailableSettings = regexp.MustCompile(`Settings \[([^\]]+)\] are not available when running in serverless mode`)
	// OpenSearch names the number of zones when it wants as many copies in each.
	UnevenZones = regexp.MustCompile(`a multiple of total awareness attributes \[(\d+)\]`)

	// dispensable are the settings of ours that no promise rests on there. Serverless acknowledges
	// only what is in its object store, and a put that outlives a delete's version is a late write.
	dispensable = []string{ShardCount, AutoExpand, Durability, DiskFullBlock, GcDeletes}
)

// negotiate has try put a blueprint to the cluster, and again without each choice of ours that a managed one refuses.
func negotiate(b Blueprint, try func(Blueprint) error) error {
	b.Settings = maps.Clone(b.Settings)
	for {
		err := try(b)
		if refused := rest.Refusal(err); refused == nil || !b.dropRefusedSettings(refused.Cause.String()) {
			return err
		}
	}
}

// dropRefusedSettings changes the settings that a refusal blames, unless they are the user's. It reports whether it changed any.
func (b Blueprint) dropRefusedSettings(reason string) (changed bool) {
	ours := func(key string) bool { return b.Settings[key] != nil && !slices.Contains(b.UserSettings, key) }
	if match := unavailableSettings.FindStringSubmatch(reason); match != nil {
		for key := range strings.SplitSeq(match[1], ",") {
			key = strings.TrimSpace(key)
			if ours(key) && slices.Contains(dispensable, key) {
				delete(b.Settings, key)
				changed = true
			}
		}
	}
	for _, key := range vectorSettings {
		lacking := strings.Contains(reason, "unknown setting ["+key+"]") || unavailableSettings.MatchString(reason) && strings.Contains(reason, key)
		if lacking && ours(key) {
			delete(b.Settings, key)
			changed = true
		}
	}
	if match := UnevenZones.FindStringSubmatch(reason); match != nil && ours(AutoExpand) {
		zones, err := strconv.Atoi(match[1])
		if oneInEach := fmt.Sprintf("0-%d", zones-1); err == nil && b.Settings.Text(AutoExpand) != oneInEach {
			b.Settings[AutoExpand], changed = rawjson.Quoted(oneInEach), true
		}
	}
	return changed
}

// HasType reports whether the engine is known to have a field type. It sorts a search of the index as
// that type, which takes no privilege but read. An index that cannot be searched leaves it unknown.
func (c *Client) HasType(ctx context.Context, index, kind string) (bool, error) {
	// The query must be one that may match, or the engine need not parse the sort.
	search := fmt.Sprintf(`{"size":1,"_source":false,"query":{"ids":{"values":["0"]}},"sort":{"tidemark-unmapped":{"unmapped_type":%q}}}`, kind)
	request := esapi.SearchRequest{Index: rest.InPath(index), Body: strings.NewReader(search), AllowPartialSearchResults: new(false)}
	err := c.Call(ctx, request, &struct{}{})
	if answer, ok := errors.AsType[*rest.StatusError](err); ok && answer.Cause != nil && answer.Status != http.StatusTooManyRequests {
		return false, nil
	}
	return err == nil, rest.Wrap(err, "ask whether the engine has the type %s", kind)
}

// IsServerless reports whether the cluster says that it is Elastic Serverless.
func (c *Client) IsServerless(ctx context.Context) (bool, error) {
	if known := c.serverless.Load(); known != nil {
		return *known, nil
	}
	var reply struct {
		Version struct {
			Flavor string `json:"build_flavor"`
		}
	}
	err := c.Call(ctx, esapi.InfoRequest{}, &reply)
	if err != nil && rest.Declined(err) && !rest.HasStatus(err, http.StatusTooManyRequests) {
		c.Log.Debug("cannot ask what the cluster is", "error", err)
		return false, nil
	} else if err != nil {
		return false, rest.Wrap(err, "ask what the cluster is")
	}
	serverless := reply.Version.Flavor == "serverless"
	c.serverless.Store(&serverless)
	return serverless, nil
}

// UUIDs finds those of indexes whose settings do not show them. It may find more than was asked for.
func (c *Client) UUIDs(ctx context.Context, patterns ...string) (map[string]string, error) {
	// A plain name that is missing would fail the whole request.
	prefixes := lists.Map(patterns, func(pattern string) string { return strings.TrimSuffix(pattern, "*") + "*" })
	var rows []struct{ Index, UUID string }
	err := c.Call(ctx, esapi.CatIndicesRequest{Index: rest.InPath(prefixes...), ExpandWildcards: "all", Format: "json", H: []string{"index", "uuid"}}, &rows)
	if rest.HasStatus(err, http.StatusForbidden) || rest.HasStatus(err, http.StatusGone) {
		return nil, model.Mistake("elasticsearch", "the promise that every change reaches the index cannot be kept: the cluster hides the UUIDs of indexes, "+
			"so one that was deleted and created again would pass for complete (%v)", err).Fix("grant the cluster privilege monitor, for GET /_cat/indices")
	}
	uuids := map[string]string{}
	for _, row := range rows {
		uuids[row.Index] = row.UUID
	}
	return uuids, rest.Wrap(err, "ask for the indexes' UUIDs")
}

// addUUIDs completes the outlines that patterns found.
func (c *Client) addUUIDs(ctx context.Context, found map[string]Outline, patterns []string) (err error) {
	var uuids map[string]string
	for name, index := range found {
		if index.Identity() != "" {
			continue
		}
		if uuids == nil {
			if uuids, err = c.UUIDs(ctx, patterns...); err != nil {
				return err
			}
		}
		index.Settings.Index.UUID = uuids[name]
		if uuids[name] == "" {
			return fmt.Errorf("the answer has no uuid for %s", name)
		}
		found[name] = index
	}
	return nil
}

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
// Elasticsearch 7.10 counts as 1, which is a fork of it.
func (c *Client) openSearchMajor(ctx context.Context) (int, error) {
	var reply struct {
		Version struct {
			Distribution, Number string
		}
	}
	err := c.Call(ctx, esapi.InfoRequest{}, &reply)
	if rest.HasStatus(err, http.StatusMethodNotAllowed) { // Elasticsearch's minimal build
		return 0, nil
	}
	if err == nil && strings.HasPrefix(reply.Version.Number, "7.10.") {
		return 1, nil
	}
	if err != nil || reply.Version.Distribution != "opensearch" {
		return 0, err
	}
	major, _, _ := strings.Cut(reply.Version.Number, ".")
	return strconv.Atoi(major)
}

// OnOpenSearch goes by a setting that only OpenSearch has, and gives to every index.
func (o Outline) OnOpenSearch() bool { return o.Settings.Index.Replication.Type != "" }

// ismSetting attaches no policy any more. Among the user's settings it says that one is wanted.
const ismSetting = "index.plugins.index_state_management.policy_id"

// UnwantedPolicy returns the ISM policy that manages an index, unless own, the user's settings, asks for it.
func (c *Client) UnwantedPolicy(ctx context.Context, name string, own rawjson.Object) (string, error) {
	policies, err := c.unwantedPolicies(ctx, []string{name}, map[string]rawjson.Object{name: own})
	return policies[name], err
}

func (c *Client) unwantedPolicies(ctx context.Context, names []string, own map[string]rawjson.Object) (map[string]string, error) {
	// Beside the indexes, the answer has a count.
	var explained rawjson.Object
	listed := strings.Join(names, ",")
	err := c.Call(ctx, openSearchRequest{method: http.MethodGet, path: "/_plugins/_ism/explain/" + listed}, &explained)
	policies := map[string]string{}
	lacksPlugin := rest.HasStatus(err, http.StatusBadRequest) && strings.Contains(err.Error(), "no handler found for uri")
	if lacksPlugin || rest.HasStatus(err, http.StatusNotFound) { // an index may have been deleted meanwhile
		return policies, nil
	} else if err != nil {
		return nil, rest.Wrap(err, "ask for the ISM policy of %s", listed)
	}
	for _, name := range names {
		if explained[name] == nil {
			continue
		}
		var managed struct {
			Policy string `json:"index.plugins.index_state_management.policy_id"`
		}
		if err := json.Unmarshal(explained[name], &managed); err != nil {
			return nil, rest.Wrap(err, "read the ISM policy of %s", name)
		}
		if managed.Policy != "" && managed.Policy != own[name].Text(ismSetting) {
			policies[name] = managed.Policy
		}
	}
	return policies, nil
}

// DetachPolicies takes unwanted ISM policies off indexes. own has the user's settings for
// each. Like Correct, it only warns if the engine declines.
func (c *Client) DetachPolicies(ctx context.Context, own map[string]rawjson.Object) error {
	for _, names := range rest.FittingPath(slices.Sorted(maps.Keys(own))) {
		policies, err := c.unwantedPolicies(ctx, names, own)
		if rest.Declined(err) {
			c.WarnOnce(ctx, "cannot ask whether an ISM policy may delete the indexes; "+
				"grant explain and remove under cluster:admin/opendistro/ism/managedindex/", err)
		} else if err != nil {
			return err
		}
		for name, policy := range policies {
			if err := c.detachPolicy(ctx, name, policy); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Client) detachPolicy(ctx context.Context, name, policy string) error {
	var reply struct {
		Failed []struct{ Reason string } `json:"failed_indices"`
	}
	err := c.Call(ctx, openSearchRequest{method: http.MethodPost, path: "/_plugins/_ism/remove/" + name}, &reply)
	if err != nil && !rest.Declined(err) {
		return rest.Wrap(err, "detach the ISM policy of %s", name)
	}
	if len(reply.Failed) > 0 {
		err = errors.New(reply.Failed[0].Reason)
	}
	if err != nil {
		c.Log.Warn("cannot detach an ISM policy that may delete the index; POST /_plugins/_ism/remove/"+name, "policy", policy, "error", err)
	} else {
		c.Log.Warn("detached an ISM policy that may delete the index or roll it over", "index", name, "policy", policy)
	}
	return nil
}
