package sink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/model"
)

const refreshInterval = "index.refresh_interval"

// loadingSettings leave the translog alone: an acknowledged write moves the
// checkpoint, so it must survive a crash.
var loadingSettings = object{
	refreshInterval:                      quoted("-1"),
	"index.number_of_replicas":           quoted("0"),
	autoExpand:                           quoted("false"),
	"index.write.wait_for_active_shards": quoted("1"),
}

// startLoading follows the index's creation and is not part of it. That way the
// engine checks the user's values at once, and FinishLoading brings back those
// of an index template too. An interruption only makes the load slower.
// A template's aliases are set aside too, until the generation is live.
func (c *Client) startLoading(ctx context.Context, g model.Generation) error {
	index, m, err := c.ownIndex(ctx, g)
	if err != nil {
		return err
	}
	if m.AfterLoading == "" {
		actual, err := c.actualSettings(ctx, g.Index())
		if err != nil {
			return err
		}
		setAside := object{}
		for key := range loadingSettings {
			setAside[key] = actual[key] // null stands for the default
		}
		encoded, err := json.Marshal(setAside)
		if err != nil {
			return err
		}
		m.AfterLoading = string(encoded)
		if len(index.Aliases) > 0 {
			if encoded, err = json.Marshal(index.Aliases); err != nil {
				return err
			}
			m.Aliases = string(encoded)
		}
		marked, err := m.marked(index.Mappings.Meta)
		if err != nil {
			return err
		}
		if err := c.putMapping(ctx, g.Index(), mapping{parameters: object{"_meta": marked}}); err != nil {
			return err
		}
	}
	if err := c.dropAliases(ctx, g.Index(), index.Aliases, ""); err != nil {
		return err
	}
	err = c.putSettings(ctx, g.Index(), loadingSettings)
	if refusal(err) != nil { // a managed cluster may insist on its replicas
		err = c.putSettings(ctx, g.Index(), object{refreshInterval: loadingSettings[refreshInterval]})
	}
	if refusal(err) != nil {
		c.log.Warn("the cluster does not allow the settings for a fast load; loading without them", "index", g.Index(), "error", err)
		return nil
	}
	return err
}

// FinishLoading implements model.Cluster. It fails, to be called again, for
// as long as replicas are being copied.
func (c *Client) FinishLoading(ctx context.Context, g model.Generation) error {
	_, m, err := c.ownIndex(ctx, g)
	if err != nil {
		return err
	}
	if m.AfterLoading != "" {
		var settings object
		if err := json.Unmarshal([]byte(m.AfterLoading), &settings); err != nil {
			return damagedMark(g.Index(), err)
		}
		if err := c.restoreSettings(ctx, g.Index(), settings); err != nil {
			return wrap(err, "restore the settings of %s", g.Index())
		}
	}
	err = c.awaitShards(ctx, g.Index())
	if hasStatus(err, http.StatusForbidden) {
		c.log.Warn("not waiting for replicas: that needs the cluster privilege monitor", "index", g.Index())
	} else if err != nil && !hasStatus(err, http.StatusGone) { // Serverless shows no health, and needs no replicas
		return wrap(err, "wait for the shards of %s", g.Index())
	}
	return c.Refresh(ctx, []string{g.Index()})
}

// restoreSettings puts only what differs: a cluster that refused a setting refuses to reset it too.
func (c *Client) restoreSettings(ctx context.Context, index string, settings object) error {
	actual, err := c.actualSettings(ctx, index)
	if err != nil {
		return err
	}
	maps.DeleteFunc(settings, func(key string, value json.RawMessage) bool { return settingText(value) == settingText(actual[key]) })
	if len(settings) == 0 {
		return nil
	}
	return c.putSettings(ctx, index, settings)
}

type health struct {
	Status       string
	DataNodes    int `json:"number_of_data_nodes"`
	Initializing int `json:"initializing_shards"`
	Unassigned   int `json:"unassigned_shards"`
}

// awaitShards gives up on replicas that no node starts to copy during a whole wait.
func (c *Client) awaitShards(ctx context.Context, index string) error {
	h, err := c.awaitHealth(ctx, index, "yellow")
	if err == nil && h.Status == "yellow" && h.DataNodes > 1 {
		h, err = c.awaitHealth(ctx, index, "green")
	}
	switch {
	case err != nil:
		return err
	case h.Status == "green":
	case h.Status != "yellow" || h.Initializing > 0:
		return fmt.Errorf("its health is %q, with %d shards starting and %d unassigned", h.Status, h.Initializing, h.Unassigned)
	case h.DataNodes > 1:
		c.log.Warn("going on without replicas that no node takes; see GET _cluster/allocation/explain", "index", index, "unassigned", h.Unassigned)
	}
	return nil
}

func (c *Client) awaitHealth(ctx context.Context, index, status string) (h health, err error) {
	err = c.call(ctx, esapi.ClusterHealthRequest{Index: inPath(index), WaitForStatus: status, Timeout: c.serverWait()}, &h)
	if late, ok := errors.AsType[*statusError](err); ok && late.status == http.StatusRequestTimeout {
		err = c.decode(late.body, &h)
	}
	return h, err
}

func (c *Client) actualSettings(ctx context.Context, index string) (object, error) {
	var found map[string]struct{ Settings object }
	if err := c.call(ctx, esapi.IndicesGetSettingsRequest{Index: inPath(index), FlatSettings: new(true)}, &found); err != nil {
		return nil, wrap(err, "read the settings of %s", index)
	}
	if len(found[index].Settings) == 0 {
		// Serverless shows only those that a user may set.
		if serverless, err := c.isServerless(ctx); !serverless {
			return nil, errors.Join(fmt.Errorf("the cluster's answer has no settings for %s", index), err)
		}
	}
	return found[index].Settings, nil
}

func (c *Client) putSettings(ctx context.Context, index string, settings object) error {
	body, err := jsonBody(settings)
	if err != nil {
		return err
	}
	return c.change(ctx, esapi.IndicesPutSettingsRequest{Index: inPath(index), Body: body, Timeout: c.serverWait()})
}
