//go:build bench && linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidemark/tidemark/testenv/internal/search"
)

// object is JSON that is passed on for the most part unread.
type object = map[string]json.RawMessage

// engine is the search server. Kafka Connect's REST API is spoken the same way.
type engine struct{ search.Client }

func init() {
	// The stock two would make concurrent bulk requests reconnect.
	http.DefaultTransport.(*http.Transport).MaxIdleConnsPerHost = 32
}

// call sends request as JSON, or as it is if it is bytes. Either it or reply may be nil.
func (e engine) call(ctx context.Context, method, path string, request, reply any) (err error) {
	body, ready := request.([]byte)
	if !ready && request != nil {
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	status, response, err := e.Do(ctx, method, path, body)
	switch {
	case err != nil:
		return err
	case status/100 != 2:
		return fmt.Errorf("%s %s: status %d: %.1000s", method, path, status, response)
	case reply == nil:
		return nil
	}
	return json.Unmarshal(response, reply)
}

func (e engine) refresh(ctx context.Context, index string) error {
	return e.call(ctx, http.MethodPost, "/"+index+"/_refresh", nil, nil)
}

func (e engine) requireCount(ctx context.Context, index string, want int) error {
	got, err := e.Count(ctx, index)
	if err == nil && got != want {
		err = fmt.Errorf("%s has %d searchable documents, want %d", index, got, want)
	}
	return err
}

func (e engine) bulk(ctx context.Context, index string, body []byte) error {
	var reply struct {
		Errors *bool
		Items  json.RawMessage
	}
	if err := e.call(ctx, http.MethodPost, "/"+index+"/_bulk?filter_path=errors,items.*.error", body, &reply); err != nil {
		return err
	}
	if reply.Errors == nil || *reply.Errors {
		return fmt.Errorf("a bulk request to %s was not wholly accepted: %.500s", index, reply.Items)
	}
	return nil
}

func appendPut(body []byte, id string, version int64, document []byte) []byte {
	return fmt.Appendf(body, `{"index":{"_id":%q,"version":%d,"version_type":"external_gte"}}`+"\n%s\n", id, version, document)
}

type indexStats struct {
	Merges   struct{ Current int }
	Indexing struct {
		Writes  int `json:"index_total"`
		Refused int `json:"index_failed"`
		Deletes int `json:"delete_total"`
	}
}

// attempts counts puts and deletes, whether or not they changed anything.
func (s indexStats) attempts() int {
	return s.Indexing.Writes + s.Indexing.Refused + s.Indexing.Deletes
}

func (e engine) stats(ctx context.Context, pattern string) (indexStats, error) {
	var reply struct {
		All struct{ Primaries indexStats } `json:"_all"`
	}
	err := e.call(ctx, http.MethodGet, "/"+pattern+"/_stats/merge,indexing?filter_path=_all.primaries", nil, &reply)
	return reply.All.Primaries, err
}

func (e engine) awaitMerges(ctx context.Context, pattern string) error {
	return until(ctx, func() (bool, error) {
		stats, err := e.stats(ctx, pattern)
		return stats.Merges.Current == 0, err
	})
}

// versions is a real-time GET of each id. A missing document has version 0.
func (e engine) versions(ctx context.Context, index string, ids []string) ([]int64, error) {
	var reply struct {
		Docs []struct {
			Version int64 `json:"_version"`
			Error   json.RawMessage
		}
	}
	path := "/" + index + "/_mget?_source=false&filter_path=docs._version,docs.found,docs.error"
	if err := e.call(ctx, http.MethodPost, path, map[string][]string{"ids": ids}, &reply); err != nil {
		return nil, err
	}
	if len(reply.Docs) != len(ids) {
		return nil, fmt.Errorf("%s answered for %d of %d ids", index, len(reply.Docs), len(ids))
	}
	versions := make([]int64, len(ids))
	for i, doc := range reply.Docs {
		if doc.Error != nil {
			return nil, fmt.Errorf("get %s from %s: %s", ids[i], index, doc.Error)
		}
		versions[i] = doc.Version
	}
	return versions, nil
}

// blueprint is the request that creates an index.
type blueprint struct {
	Settings object `json:"settings"`
	Mappings object `json:"mappings"`
}

// blueprintOf reads the index behind an alias, less what marks it as that one index.
func (e engine) blueprintOf(ctx context.Context, alias string) (blueprint, error) {
	var found map[string]blueprint
	if err := e.call(ctx, http.MethodGet, "/"+alias+"?flat_settings=true", nil, &found); err != nil {
		return blueprint{}, err
	}
	for _, plan := range found {
		delete(plan.Mappings, "_meta")
		for key := range plan.Settings {
			switch name, _, _ := strings.Cut(strings.TrimPrefix(key, "index."), "."); name {
			case "uuid", "version", "creation_date", "provided_name", "history":
				delete(plan.Settings, key)
			}
		}
		return plan, nil
	}
	return blueprint{}, fmt.Errorf("no index is behind %s", alias)
}

// newIndex creates an index that lasts for the scope.
func (b *bench) newIndex(ctx context.Context, in *scope, plan blueprint) (string, error) {
	index := b.newName()
	in.atEnd(func(ctx context.Context) error { return b.engine.DeleteIndexes(ctx, index+"*") })
	return index, b.engine.call(ctx, http.MethodPut, "/"+index, plan, nil)
}
