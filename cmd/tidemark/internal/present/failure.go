package present

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
)

// ListedFailure is one entry of `failures list --json`.
type ListedFailure struct {
	Index      string    `json:"index"`
	Generation string    `json:"generation"`
	ID         string    `json:"id"`
	Reason     string    `json:"reason"`
	Time       time.Time `json:"time"`
}

// Listed returns the entry for a failure of the index.
func Listed(alias string, f model.Failure) ListedFailure {
	return ListedFailure{Index: alias, Generation: f.Index, ID: f.ID, Reason: f.Reason, Time: f.Time}
}

// FailedDocument is one id of an index, in however many generations it has failed.
type FailedDocument struct {
	Index   string          `json:"index"`
	ID      string          `json:"id"`
	Reasons []FailureReason `json:"reasons"`
}

// FailureReason is why a document has failed in some generations, and when it last did.
type FailureReason struct {
	Reason      string    `json:"reason"`
	Generations []string  `json:"generations"`
	Time        time.Time `json:"time"`
}

// FailedDocuments has each document once, by index and id. Shorter ids come first, which puts numbers in order.
func FailedDocuments(failures []ListedFailure) []FailedDocument {
	documents := []FailedDocument{}
	for _, f := range slices.SortedFunc(slices.Values(failures), func(a, b ListedFailure) int {
		return cmp.Or(cmp.Compare(a.Index, b.Index), len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Generation, b.Generation))
	}) {
		if last := len(documents) - 1; last < 0 || documents[last].Index != f.Index || documents[last].ID != f.ID {
			documents = append(documents, FailedDocument{Index: f.Index, ID: f.ID})
		}
		documents[len(documents)-1].add(f)
	}
	return documents
}

func (d *FailedDocument) add(f ListedFailure) {
	i := slices.IndexFunc(d.Reasons, func(r FailureReason) bool { return r.Reason == f.Reason })
	if i < 0 {
		i, d.Reasons = len(d.Reasons), append(d.Reasons, FailureReason{Reason: f.Reason})
	}
	reason := &d.Reasons[i]
	reason.Generations = append(reason.Generations, f.Generation)
	if f.Time.After(reason.Time) {
		reason.Time = f.Time
	}
}

// FailureGroup is a generation's failures that have one reason, but for the values that it quotes.
type FailureGroup struct {
	Index      string     `json:"index"`
	Generation string     `json:"generation"`
	State      model.Role `json:"state"`
	Count      int        `json:"count"`
	// Reason and Time are those of the newest. IDs are newest first, and Reasons has each one's own.
	Reason  string    `json:"reason"`
	Time    time.Time `json:"time"`
	IDs     []string  `json:"ids"`
	Reasons []string  `json:"reasons"`
}

// particulars matches what differs between documents that fail alike. A value may hold
// quotes, so all from the first quote on is taken for one.
var particulars = regexp.MustCompile(`(?s)(^|\W)['"].*|\b\d+\b`)

// GroupFailures puts the live generations first, and in each generation the newest first.
func GroupFailures(failures []ListedFailure, status pipeline.Status) []FailureGroup {
	failures = slices.Clone(failures)
	slices.SortStableFunc(failures, func(a, b ListedFailure) int { return b.Time.Compare(a.Time) })
	groups, places := []FailureGroup{}, map[[2]string]int{}
	for _, f := range failures {
		key := [2]string{f.Generation, particulars.ReplaceAllString(f.Reason, "")}
		if _, known := places[key]; !known {
			generation := lists.First(status.Indexes[f.Index].Generations, func(g pipeline.GenerationStatus) bool { return g.Index == f.Generation })
			group := FailureGroup{Index: f.Index, Generation: f.Generation, State: generation.State, Reason: f.Reason, Time: f.Time}
			places[key], groups = len(groups), append(groups, group)
		}
		group := &groups[places[key]]
		group.Count++
		group.IDs, group.Reasons = append(group.IDs, f.ID), append(group.Reasons, f.Reason)
	}
	rank := map[model.Role]int{model.Live: -1}
	slices.SortStableFunc(groups, func(a, b FailureGroup) int {
		return cmp.Or(rank[a.State]-rank[b.State], cmp.Compare(a.Generation, b.Generation))
	})
	return groups
}
