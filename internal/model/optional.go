package model

import (
	"context"

	"github.com/tidemark/tidemark/watermark"
)

// The released interfaces cannot grow, because other programs implement them. What
// was added since is below. The pipeline asks for each by a type assertion.

// JoinedPlan is a Plan that can tell how many joins lie between its root and its furthest table.
type JoinedPlan interface{ Depth() int }

// RangedPlan is a Plan whose table can be read in ranges of its key.
type RangedPlan interface {
	// ReadRange is Read for ids that a scan by key has just returned one after another, which it
	// reads at less cost. With shards it is ReadScanned.
	ReadRange(ctx context.Context, ids []string) ([]Document, error)
	// Split returns rising places that cut a scan by key into so many parts, or into fewer.
	Split(ctx context.Context, parts int) ([]watermark.Row, error)
}
