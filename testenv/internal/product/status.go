package product

import (
	"context"
	"encoding/json"
	"fmt"
)

// Status is what `tidemark status --json` prints. It is declared apart from the
// product's own type, so that renaming a field that scripts rely on breaks a test.
type Status struct {
	Name       string                 `json:"name"`
	Leader     *Leader                `json:"leader"`
	Checkpoint Checkpoint             `json:"checkpoint"`
	LagSeconds float64                `json:"lag_seconds"`
	Indexes    map[string]IndexStatus `json:"indexes"`
	Jobs       []Job                  `json:"jobs"`
	Failures   int                    `json:"failures"`
}

// Leader is the holder of the lease.
type Leader struct {
	ID    string `json:"id"`
	Epoch int64  `json:"epoch"`
	Alive bool   `json:"alive"`
}

// Checkpoint is the confirmed binlog position.
type Checkpoint struct {
	File    string `json:"file"`
	Offset  int64  `json:"offset"`
	GTIDSet string `json:"gtid_set"`
}

// IndexStatus lists what stands behind an alias.
type IndexStatus struct {
	Generations []Generation `json:"generations"`
}

// Generation is one real index.
type Generation struct {
	Number int    `json:"number"`
	Index  string `json:"index"`
	State  string `json:"state"`
}

// Job is a piece of long work, running or finished.
type Job struct {
	ID      string `json:"id"`
	Kind    string `json:"kind"`
	Index   string `json:"index"`
	State   string `json:"state"`
	Rows    int    `json:"rows"`
	Total   int    `json:"total"`
	Outcome string `json:"outcome"`
	// Cursor is opaque: tests only ask whether it moved.
	Cursor json.RawMessage `json:"cursor"`
}

// Status runs `tidemark status --json`.
func (c Command) Status(ctx context.Context) (Status, error) {
	var status Status
	result, err := c.Succeed(ctx, "status", "--json")
	if err != nil {
		return status, err
	}
	if err := json.Unmarshal([]byte(result.Stdout), &status); err != nil {
		return status, fmt.Errorf("status --json: %w\n%s", err, result.Stdout)
	}
	return status, nil
}

// Failure is a document that could not be written.
type Failure struct {
	Generation string `json:"generation"`
	ID         string `json:"id"`
	Reason     string `json:"reason"`
}

// Failures runs `tidemark failures list --json`.
func (c Command) Failures(ctx context.Context) ([]Failure, error) {
	result, err := c.Succeed(ctx, "failures", "list", "--json")
	if err != nil {
		return nil, err
	}
	var listed struct {
		Failures []Failure `json:"failures"`
	}
	if err := json.Unmarshal([]byte(result.Stdout), &listed); err != nil {
		return nil, fmt.Errorf("failures list --json: %w\n%s", err, result.Stdout)
	}
	return listed.Failures, nil
}

// OnlyJob returns the one job of a kind. A second one is an error, because it
// means that work was started over.
func (s Status) OnlyJob(kind string) (Job, error) {
	var found []Job
	for _, job := range s.Jobs {
		if job.Kind == kind {
			found = append(found, job)
		}
	}
	if len(found) != 1 {
		return Job{}, fmt.Errorf("status lists %d %s jobs, want 1", len(found), kind)
	}
	return found[0], nil
}
