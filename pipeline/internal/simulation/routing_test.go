package simulation

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
)

// An index has two shards. The routing "1" leads to the second, and any other, or none, to the first.
// A routed index is routed by the brand, so a row can change its routing with or without changing its shard.
var shardRoutings = []string{"0", "1"}

const onSecondShard = " on the second shard"

func copyKey(id, routing string) string {
	if routing == "1" {
		return id + onSecondShard
	}
	return id
}

// copiesOf returns what a search for the id finds among the documents.
func copiesOf(documents map[string]document, id string) []document {
	return slices.DeleteFunc([]document{documents[id], documents[id+onSecondShard]}, func(d document) bool { return d.body == nil })
}

// newest returns the copy with the highest version, or the zero document if there is none.
func newest(documents map[string]document, id string) (found document) {
	for _, d := range copiesOf(documents, id) {
		if d.version > found.version {
			found = d
		}
	}
	return found
}

func (c clusterClient) ShardRoutings(ctx context.Context, name string) ([]string, error) {
	return shardRoutings, c.on(ctx, "ShardRoutings", name, unchanged)
}

func (c clusterClient) Copies(ctx context.Context, name string, ids, routings []string, options model.FetchOptions) ([][]model.Copy, error) {
	copies := make([][]model.Copy, len(ids))
	return copies, c.on(ctx, "Fetch", name, func(in *index) error {
		var size int64
		for i, id := range ids {
			for _, routing := range routings {
				d := in.documents[copyKey(id, routing)]
				if d.body == nil {
					continue
				}
				if options.WithoutBodies {
					d.body = []byte("{}")
				}
				size += int64(len(d.body))
				copies[i] = append(copies[i], model.Copy{Stored: model.Stored{Body: d.body, Version: d.version, Sequence: d.sequence, Routing: d.routing}, Via: routing})
			}
		}
		if options.MaxBytes > 0 && size > options.MaxBytes {
			return model.ErrBatchTooLarge
		}
		return nil
	})
}
