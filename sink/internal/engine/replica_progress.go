package engine

import (
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/lists"
)

// replicaProgress follows the replicas until each has searched what its primary did at the first reading, or something later.
type replicaProgress map[shardID]*shardProgress

type shardProgress struct {
	primaryNode string
	// views are those of the primary, oldest first, one for each set of segments.
	views    []searchView
	caughtUp map[string]bool
}

// replicaBehind takes the next reading, and names a replica that has not caught up, or returns "".
func (p replicaProgress) replicaBehind(reading copiesReading) (behind string) {
	for id, copies := range reading {
		shard := p[id]
		if shard == nil || shard.primaryNode != copies.primaryNode {
			// A promoted replica has segments of its own, which say nothing of the old primary's.
			shard = &shardProgress{primaryNode: copies.primaryNode, views: []searchView{copies.primary}, caughtUp: map[string]bool{}}
			p[id] = shard
		}
		if !slices.Equal(shard.views[len(shard.views)-1].segments, copies.primary.segments) {
			shard.views = append(shard.views, copies.primary)
		}
		for node, view := range copies.replicas {
			if !shard.caughtUp[node] && copies.primaryNode != "" && view != nil {
				shard.caughtUp[node] = shard.hasReachedFirstView(*view)
			}
			if !shard.caughtUp[node] {
				behind = fmt.Sprintf("[%s][%d] on %s", id.index, id.number, node)
			}
		}
	}
	return behind
}

// hasReachedFirstView judges a replica, which under steady writes may never equal any view that was read.
// It rests on two facts: a segment only loses documents, and one that has left the primary never returns.
func (s *shardProgress) hasReachedFirstView(replica searchView) bool {
	added := lists.Filter(replica.segments, func(segment string) bool { return !slices.Contains(s.views[0].segments, segment) })
	return slices.ContainsFunc(s.views, func(primary searchView) bool {
		hasItsDeletes := slices.Equal(replica.segments, primary.segments) && replica.documents <= primary.documents
		hasLaterSegment := slices.ContainsFunc(added, func(segment string) bool { return slices.Contains(primary.segments, segment) })
		return hasItsDeletes || hasLaterSegment
	})
}
