package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// The names of settings.
const (
	ShardCount      = "index.number_of_shards"
	RoutingShards   = "index.number_of_routing_shards"
	PartitionSize   = "index.routing_partition_size"
	AutoExpand      = "index.auto_expand_replicas"
	DiskFullBlock   = "index.blocks.read_only_allow_delete"
	Durability      = "index.translog.durability"
	LifecyclePolicy = "index.lifecycle.name"
	GcDeletes       = "index.gc_deletes"
)

// DeleteMemory is how long an index remembers the version of a delete. It must
// outlast a lease and a request in flight, but the engine keeps every delete of
// that time on its heap, so it is minutes and not hours.
func (c *Client) DeleteMemory() json.RawMessage {
	return rawjson.Quoted(fmt.Sprintf("%ds", max(5*time.Minute, 4*c.Timeout)/time.Second))
}

// FlatSettings gives each of the user's settings its full dotted name.
func FlatSettings(user json.RawMessage) (rawjson.Object, error) {
	flat := rawjson.Object{}
	if len(user) == 0 {
		return flat, nil
	}
	return flat, addSettings(flat, "", user)
}

func addSettings(o rawjson.Object, prefix string, group json.RawMessage) error {
	var members rawjson.Object
	if json.Unmarshal(group, &members) != nil {
		return errors.New("it must be an object, such as {number_of_shards: 1}")
	}
	for name, value := range members {
		if bytes.HasPrefix(value, []byte("{")) {
			if err := addSettings(o, prefix+name+".", value); err != nil {
				return err
			}
			continue
		}
		key := "index." + strings.TrimPrefix(prefix+name, "index.")
		if _, twice := o[key]; twice {
			return fmt.Errorf("%s is set twice; remove one", key)
		}
		o[key] = value
	}
	return nil
}

func (c *Client) ActualSettings(ctx context.Context, index string) (rawjson.Object, error) {
	var found map[string]struct{ Settings rawjson.Object }
	if err := c.Call(ctx, esapi.IndicesGetSettingsRequest{Index: rest.InPath(index), FlatSettings: new(true)}, &found); err != nil {
		return nil, rest.Wrap(err, "read the settings of %s", index)
	}
	if len(found[index].Settings) == 0 {
		// Serverless shows only those that a user may set.
		if serverless, err := c.IsServerless(ctx); !serverless {
			return nil, errors.Join(fmt.Errorf("the cluster's answer has no settings for %s", index), err)
		}
	}
	return found[index].Settings, nil
}

func (c *Client) PutSettings(ctx context.Context, index string, settings rawjson.Object) error {
	body, err := rest.JSONBody(settings)
	if err != nil {
		return err
	}
	return c.Change(ctx, esapi.IndicesPutSettingsRequest{Index: rest.InPath(index), Body: body, Timeout: c.ServerWait()})
}

// SettingText formats a value as the engine stores it, which is as text or a list of texts.
func SettingText(value json.RawMessage) string {
	var text string
	var list []json.RawMessage
	switch {
	case value == nil || json.Unmarshal(value, &text) == nil:
		return text
	case json.Unmarshal(value, &list) == nil:
		return strings.Join(lists.Map(list, SettingText), ",")
	}
	return string(value)
}

// Hazards are the settings under which an index can lose what it acknowledged.
type Hazards struct {
	Translog  struct{ Durability string }
	Lifecycle struct{ Name string }
}

// Corrections undo the hazards that own, the user's settings, does not ask for.
func (h Hazards) Corrections(own rawjson.Object) rawjson.Object {
	corrections := rawjson.Object{}
	if IsAsync(h.Translog.Durability) && !IsAsync(own.Text(Durability)) {
		corrections[Durability] = rawjson.Quoted("request")
	}
	if h.Lifecycle.Name != "" && own[LifecyclePolicy] == nil {
		corrections[LifecyclePolicy] = json.RawMessage("null")
	}
	return corrections
}

func IsAsync(durability string) bool { return strings.EqualFold(durability, "async") }

// Correct only warns if the engine declines, so one blocked index holds up no other.
func (c *Client) Correct(ctx context.Context, index string, corrections rawjson.Object) (corrected bool, err error) {
	if len(corrections) == 0 {
		return false, nil
	}
	settings, err := json.Marshal(corrections)
	if err != nil {
		return false, err
	}
	err = c.PutSettings(ctx, index, corrections)
	if rest.Declined(err) {
		c.Log.Warn("cannot correct settings that can lose documents; PUT them to the index's _settings", "index", index, "settings", string(settings), "error", err)
		return false, nil
	}
	if err == nil {
		c.Log.Warn("corrected settings that can lose documents", "index", index, "settings", string(settings))
	}
	return err == nil, rest.Wrap(err, "correct the settings of %s", index)
}
