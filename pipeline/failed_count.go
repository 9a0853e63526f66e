package pipeline

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
)

const (
	// Counting each document once takes reading the lists, and the status is asked for every second.
	// So a count is kept for failedCountAge, unless the length of a list changes.
	failedCountAge = 10 * time.Second
	// Past maxFailuresRead in an index's lists, which must not make the status slow, the longest list stands for all.
	maxFailuresRead = 5000
)

// failedCounts has the last count of each alias that had failures in several generations.
type failedCounts struct {
	mu      sync.Mutex
	byAlias map[string]failedCount
}

type failedCount struct {
	lists     []failureList
	documents int
	counted   time.Time
}

type failureList struct {
	index  string
	length int
}

// countFailedDocuments fills in the failures of each index and of the whole, from those of the generations.
func (n *Node) countFailedDocuments(ctx context.Context, status *Status) (err error) {
	for alias, index := range status.Indexes {
		failing := lists.Filter(index.Generations, func(g GenerationStatus) bool { return g.Failures > 0 })
		index.Failures, err = n.countOnce(ctx, alias, lists.Map(failing, func(g GenerationStatus) failureList { return failureList{g.Index, g.Failures} }))
		if err != nil {
			return err
		}
		status.Indexes[alias] = index
		status.Failures += index.Failures
	}
	return nil
}

// countOnce counts the ids that are in any of an alias's lists.
func (n *Node) countOnce(ctx context.Context, alias string, all []failureList) (int, error) {
	var sum, longest int
	for _, list := range all {
		sum, longest = sum+list.length, max(longest, list.length)
	}
	if len(all) < 2 || sum > maxFailuresRead {
		return longest, nil
	}
	if last := n.failedCounts.get(alias); slices.Equal(last.lists, all) && time.Since(last.counted) < failedCountAge {
		return last.documents, nil
	}
	ids := map[string]struct{}{}
	for _, list := range all {
		if err := n.eachFailure(ctx, list.index, func(f model.Failure) { ids[f.ID] = struct{}{} }); err != nil {
			return 0, err
		}
	}
	n.failedCounts.set(alias, failedCount{all, len(ids), time.Now()})
	return len(ids), nil
}

func (c *failedCounts) get(alias string) failedCount {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byAlias[alias]
}

func (c *failedCounts) set(alias string, count failedCount) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byAlias == nil {
		c.byAlias = map[string]failedCount{}
	}
	c.byAlias[alias] = count
}
