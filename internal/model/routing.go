package model

import (
	"context"
	"errors"
)

// Router is a Cluster that can find a document whose routing is not known.
type Router interface {
	// ShardRoutings returns routings that between them take any id to every shard of the index, once each.
	ShardRoutings(ctx context.Context, index string) ([]string, error)
	// Copies returns what each id has on the shards that the search reaches, refreshed or not.
	Copies(ctx context.Context, index string, ids []string, search CopySearch) ([][]Copy, error)
}

// CopySearch says where to look for copies, and how much of them to read.
type CopySearch struct {
	Routings []string
	// WithoutBodies gives an empty object for each body.
	WithoutBodies bool
	// MaxBytes is the size past which the result is ErrBatchTooLarge. Zero is no limit.
	MaxBytes int64
}

// Copy is a document on one shard.
type Copy struct {
	Stored
	// Via is the routing of the search that reached it.
	Via string
}

// RouterOf returns the cluster as a Router, which a routed index cannot do without.
func RouterOf(cluster Cluster) (Router, error) {
	router, ok := cluster.(Router)
	if !ok {
		return nil, &FatalError{Err: errors.New("an index has `routing`, which this implementation of Cluster does not support")}
	}
	return router, nil
}
