package engine

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// AliasSet holds aliases by name, each with its filter, routing and flags.
type AliasSet map[string]rawjson.Object

func (s AliasSet) Names() []string { return slices.Sorted(maps.Keys(s)) }

type AliasAction struct {
	Add         rawjson.Object `json:"add,omitempty"`
	Remove      rawjson.Object `json:"remove,omitempty"`
	RemoveIndex rawjson.Object `json:"remove_index,omitempty"`
}

func AddAlias(index, alias string, properties rawjson.Object) AliasAction {
	add := rawjson.Object{"index": rawjson.Quoted(index), "alias": rawjson.Quoted(alias)}
	maps.Copy(add, properties)
	return AliasAction{Add: add}
}

func RemoveAlias(index, alias string) AliasAction {
	return AliasAction{Remove: rawjson.Object{"index": rawjson.Quoted(index), "alias": rawjson.Quoted(alias)}}
}

func (c *Client) UpdateAliases(ctx context.Context, actions []AliasAction) error {
	body, err := rest.JSONBody(map[string][]AliasAction{"actions": actions})
	if err != nil {
		return err
	}
	return c.Change(ctx, esapi.IndicesUpdateAliasesRequest{Body: body, Timeout: c.ServerWait()})
}

// DropAliases takes every alias but keep off an index.
func (c *Client) DropAliases(ctx context.Context, index string, aliases AliasSet, keep string) error {
	dropped := lists.Filter(aliases.Names(), func(alias string) bool { return alias != keep })
	return c.TidyAliases(ctx, lists.Map(dropped, func(alias string) AliasAction { return RemoveAlias(index, alias) }))
}

// TidyAliases only warns if the engine declines: the user may have no privilege
// on the name of a template's alias.
func (c *Client) TidyAliases(ctx context.Context, actions []AliasAction) error {
	if len(actions) == 0 {
		return nil
	}
	listed, err := json.Marshal(actions)
	if err != nil {
		return err
	}
	switch err = c.UpdateAliases(ctx, actions); {
	case rest.Declined(err):
		c.Log.Warn("cannot take aliases off an index that searches should not reach; grant the index privilege manage on their names, "+
			"or POST these actions to /_aliases", "actions", string(listed), "error", err)
		return nil
	case err == nil:
		c.Log.Info("took aliases off an index that searches should not reach", "actions", string(listed))
	}
	return rest.Wrap(err, "remove aliases")
}
