package generation

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/format"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

const refreshInterval = "index.refresh_interval"

// loadingSettings leave the translog alone: an acknowledged write moves the
// checkpoint, so it must survive a crash.
var loadingSettings = rawjson.Object{
	refreshInterval:                      rawjson.Quoted("-1"),
	"index.number_of_replicas":           rawjson.Quoted("0"),
	engine.AutoExpand:                    rawjson.Quoted("false"),
	"index.write.wait_for_active_shards": rawjson.Quoted("1"),
}

// startLoading follows the index's creation and is not part of it. That way the
// engine checks the user's values at once, and FinishLoading brings back those
// of an index template too. An interruption only makes the load slower.
// A template's aliases are set aside too, until the generation is live.
func (m *Manager) startLoading(ctx context.Context, g model.Generation) error {
	index, mark, err := m.OwnIndex(ctx, g)
	if err != nil {
		return err
	}
	if mark.AfterLoading == "" {
		actual, err := m.engine.ActualSettings(ctx, g.Index())
		if err != nil {
			return err
		}
		setAside := rawjson.Object{}
		for key := range loadingSettings {
			setAside[key] = actual[key] // null stands for the default
		}
		encoded, err := json.Marshal(setAside)
		if err != nil {
			return err
		}
		mark.AfterLoading = string(encoded)
		if len(index.Aliases) > 0 {
			if encoded, err = json.Marshal(index.Aliases); err != nil {
				return err
			}
			mark.Aliases = string(encoded)
		}
		if err := m.putMark(ctx, g.Index(), index, mark); err != nil {
			return err
		}
	}
	if err := m.engine.DropAliases(ctx, g.Index(), index.Aliases, ""); err != nil {
		return err
	}
	err = m.engine.PutSettings(ctx, g.Index(), loadingSettings)
	if rest.Refusal(err) != nil { // a managed cluster may insist on its replicas
		err = m.engine.PutSettings(ctx, g.Index(), rawjson.Object{refreshInterval: loadingSettings[refreshInterval]})
	}
	if rest.Refusal(err) != nil {
		m.engine.Log.Warn("the cluster does not allow the settings for a fast load; loading without them", "index", g.Index(), "error", err)
		return nil
	}
	return err
}

// FinishLoading implements model.IndexManager. It fails, to be called again, for
// as long as replicas are being copied.
func (m *Manager) FinishLoading(ctx context.Context, g model.Generation) error {
	_, mark, err := m.OwnIndex(ctx, g)
	if err != nil {
		return err
	}
	if mark.AfterLoading != "" {
		var settings rawjson.Object
		if err := json.Unmarshal([]byte(mark.AfterLoading), &settings); err != nil {
			return format.DamagedMark(g.Index(), err)
		}
		if err := m.restoreSettings(ctx, g.Index(), settings); err != nil {
			return rest.Wrap(err, "restore the settings of %s", g.Index())
		}
	}
	err = m.engine.AwaitShards(ctx, g.Index())
	if rest.HasStatus(err, http.StatusForbidden) {
		m.engine.Log.Warn("not waiting for replicas: that needs the cluster privilege monitor", "index", g.Index())
	} else if err != nil && !rest.HasStatus(err, http.StatusGone) { // Serverless shows no health, and needs no replicas
		return rest.Wrap(err, "wait for the shards of %s", g.Index())
	}
	return m.documents.Refresh(ctx, []string{g.Index()})
}

// restoreSettings puts only what differs: a cluster that refused a setting refuses to reset it too.
func (m *Manager) restoreSettings(ctx context.Context, index string, settings rawjson.Object) error {
	actual, err := m.engine.ActualSettings(ctx, index)
	if err != nil {
		return err
	}
	maps.DeleteFunc(settings, func(key string, value json.RawMessage) bool {
		return engine.SettingText(value) == engine.SettingText(actual[key])
	})
	if len(settings) == 0 {
		return nil
	}
	return m.engine.PutSettings(ctx, index, settings)
}
