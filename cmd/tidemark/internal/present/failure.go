package present

import (
	"time"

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
func Listed(alias string, f pipeline.Failure) ListedFailure {
	return ListedFailure{Index: alias, Generation: f.Index, ID: f.ID, Reason: f.Reason, Time: f.Time}
}
