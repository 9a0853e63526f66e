package generation

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// Blocks gives the cause for each of the indexes that is blocked, closed or red.
// One that is missing is left out.
func (m *Manager) Blocks(ctx context.Context, indexes []string) (map[string]model.Block, error) {
	if len(indexes) == 0 {
		return map[string]model.Block{}, nil
	}
	return m.blocksOf(ctx, indexes)
}

// halves splits a list of at least two.
func halves(names []string) [][]string { return [][]string{names[:len(names)/2], names[len(names)/2:]} }

func (m *Manager) blocksOfEach(ctx context.Context, batches [][]string) (map[string]model.Block, error) {
	blocks := map[string]model.Block{}
	for _, batch := range batches {
		found, err := m.blocksOf(ctx, batch)
		if err != nil {
			return nil, err
		}
		maps.Copy(blocks, found)
	}
	return blocks, nil
}

func (m *Manager) blocksOf(ctx context.Context, indexes []string) (map[string]model.Block, error) {
	blocks := map[string]model.Block{}
	var found map[string]struct{ Settings map[string]string }
	patterns := indexes
	if len(rest.FittingPath(indexes)) > 1 {
		patterns = rest.Covering(indexes)
	}
	err := m.engine.Call(ctx, esapi.IndicesGetSettingsRequest{
		Index: rest.InPath(patterns...), ExpandWildcards: "all", Name: []string{"index.blocks.*", "index.verified_before_close", "index.uuid"},
		FlatSettings: new(true), IgnoreUnavailable: new(true),
	}, &found)
	switch {
	case rest.Declined(err) && len(indexes) > 1: // one index with a metadata block must not hide the others
		return m.blocksOfEach(ctx, halves(indexes))
	case rest.Declined(err):
		m.engine.WarnOnce(ctx, "cannot read the blocks of "+indexes[0]+", so one is noticed only when a write is refused", err)
		return blocks, nil
	case err != nil:
		return nil, rest.Wrap(err, "read the indexes' blocks")
	}
	var open []string
	for _, index := range indexes {
		f, exists := found[index]
		if block, blocked := blockOf(index, f.Settings); blocked {
			blocks[index] = block
		} else if exists {
			open = append(open, index)
		}
	}
	red, err := m.redIndexes(ctx, open)
	for _, index := range red {
		blocks[index] = model.Block{Cause: "it is red: a primary shard is not assigned", Fix: "bring the shard back (GET /_cluster/allocation/explain says why it is away)"}
	}
	return blocks, err
}

func blockOf(index string, settings map[string]string) (_ model.Block, blocked bool) {
	if settings["index.verified_before_close"] == "true" {
		return model.Block{Cause: "it is closed", Fix: "POST /" + index + "/_open"}, true
	}
	if settings[engine.DiskFullBlock] == "true" {
		return model.Block{Cause: "index.blocks.read_only_allow_delete is set, as when a disk is nearly full", Fix: "free disk space until the cluster lifts the block"}, true
	}
	for _, setting := range []string{"index.blocks.write", "index.blocks.read_only"} {
		if settings[setting] == "true" {
			return model.Block{Cause: setting + " is set", Fix: fmt.Sprintf(`PUT /%s/_settings {"%s": null}`, index, setting)}, true
		}
	}
	return model.Block{}, false
}

// redIndexes finds none where the cluster will not show its health, as a serverless one does not.
func (m *Manager) redIndexes(ctx context.Context, indexes []string) (red []string, err error) {
	if len(indexes) == 0 {
		return nil, nil
	}
	// The cluster would wait for a plain name that was deleted meanwhile.
	patterns := rest.Covering(indexes)
	var health struct {
		Indices map[string]struct{ Status string }
	}
	err = m.engine.Call(ctx, esapi.ClusterHealthRequest{Index: rest.InPath(patterns...), Level: "indices", FilterPath: []string{"indices.*.status"}}, &health)
	if rest.Declined(err) {
		if !rest.HasStatus(err, http.StatusGone) { // as a serverless cluster answers
			m.engine.WarnOnce(ctx, "cannot ask for the indexes' health, so a red one is noticed only when a write is refused", err)
		}
		return nil, nil
	}
	red = slices.DeleteFunc(indexes, func(index string) bool { return health.Indices[index].Status != "red" })
	return red, rest.Wrap(err, "ask for the indexes' health")
}
