package sink

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/model"
)

const (
	autoExpand    = "index.auto_expand_replicas"
	diskFullBlock = "index.blocks.read_only_allow_delete"
)

var (
	// Elastic Serverless names the settings that it keeps to itself.
	unavailableSettings = regexp.MustCompile(`Settings \[([^\]]+)\] are not available when running in serverless mode`)
	// OpenSearch names the number of zones when it wants as many copies in each.
	unevenZones = regexp.MustCompile(`a multiple of total awareness attributes \[(\d+)\]`)

	// dispensable are the settings of ours that no promise rests on there. Serverless acknowledges
	// only what is in its object store, and a put that outlives a delete's version is a late write.
	dispensable = []string{shardCount, autoExpand, durability, diskFullBlock, gcDeletes}
)

// negotiate has try put a blueprint to the cluster, and again without each choice of ours that a managed one refuses.
func negotiate(b blueprint, try func(blueprint) error) error {
	b.Settings = maps.Clone(b.Settings)
	for {
		err := try(b)
		if refused := refusal(err); refused == nil || !b.dropRefusedSettings(refused.cause.String()) {
			return err
		}
	}
}

// dropRefusedSettings changes the settings that a refusal blames, unless they are the user's. It reports whether it changed any.
func (b blueprint) dropRefusedSettings(reason string) (changed bool) {
	ours := func(key string) bool { return b.Settings[key] != nil && !slices.Contains(b.userSettings, key) }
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
	if match := unevenZones.FindStringSubmatch(reason); match != nil && ours(autoExpand) {
		zones, err := strconv.Atoi(match[1])
		if oneInEach := fmt.Sprintf("0-%d", zones-1); err == nil && b.Settings.text(autoExpand) != oneInEach {
			b.Settings[autoExpand], changed = quoted(oneInEach), true
		}
	}
	return changed
}

// isServerless reports whether the cluster says that it is Elastic Serverless.
func (c *Client) isServerless(ctx context.Context) (bool, error) {
	if known := c.serverless.Load(); known != nil {
		return *known, nil
	}
	var reply struct {
		Version struct {
			Flavor string `json:"build_flavor"`
		}
	}
	err := c.call(ctx, esapi.InfoRequest{}, &reply)
	if err != nil && declined(err) && !hasStatus(err, http.StatusTooManyRequests) {
		c.log.Debug("cannot ask what the cluster is", "error", err)
		return false, nil
	} else if err != nil {
		return false, wrap(err, "ask what the cluster is")
	}
	serverless := reply.Version.Flavor == "serverless"
	c.serverless.Store(&serverless)
	return serverless, nil
}

// uuids finds those of indexes whose settings do not show them. It may find more than was asked for.
func (c *Client) uuids(ctx context.Context, patterns ...string) (map[string]string, error) {
	// A plain name that is missing would fail the whole request.
	prefixes := make([]string, len(patterns))
	for i, pattern := range patterns {
		prefixes[i] = strings.TrimSuffix(pattern, "*") + "*"
	}
	var rows []struct{ Index, UUID string }
	err := c.call(ctx, esapi.CatIndicesRequest{Index: inPath(prefixes...), ExpandWildcards: "all", Format: "json", H: []string{"index", "uuid"}}, &rows)
	if hasStatus(err, http.StatusForbidden) || hasStatus(err, http.StatusGone) {
		return nil, model.Mistake("elasticsearch", "the promise that every change reaches the index cannot be kept: the cluster hides the UUIDs of indexes, "+
			"so one that was deleted and created again would pass for complete (%v)", err).Fix("grant the cluster privilege monitor, for GET /_cat/indices")
	}
	uuids := map[string]string{}
	for _, row := range rows {
		uuids[row.Index] = row.UUID
	}
	return uuids, wrap(err, "ask for the indexes' UUIDs")
}

// addUUIDs completes the outlines that patterns found.
func (c *Client) addUUIDs(ctx context.Context, found map[string]outline, patterns []string) (err error) {
	var uuids map[string]string
	for name, index := range found {
		if index.identity() != "" {
			continue
		}
		if uuids == nil {
			if uuids, err = c.uuids(ctx, patterns...); err != nil {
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

// unroutable returns a ConfigError if the definition has a routing, and the cluster allows none.
func (c *Client) unroutable(ctx context.Context, alias string, definition model.Definition) error {
	if !definition.Routed() {
		return nil
	}
	if serverless, err := c.isServerless(ctx); !serverless {
		return err
	}
	return model.Mistake(configKey(alias, "routing"), "Elastic Serverless allows no routing and hides its shards, "+
		"so the promise that a deleted document stays deleted cannot be kept").Fix("remove routing, or use a hosted deployment")
}

// checkServerless says what is different there, and nothing of any other cluster.
func (c *Client) checkServerless(ctx context.Context) []model.Finding {
	const subject = "elasticsearch serverless"
	serverless, err := c.isServerless(ctx)
	if serverless {
		_, err = c.uuids(ctx, c.stateIndex())
	}
	if err != nil {
		return []model.Finding{c.findingOf(subject, err, "")}
	} else if !serverless {
		return nil
	}
	return []model.Finding{model.NewFinding(model.Warning, subject,
		gcDeletes+" cannot be set, so a put that lands over a minute late shows a deleted document until the leader deletes it again",
		"leave verify.interval and verify.repair on, so that the audit repairs what the leader misses")}
}
