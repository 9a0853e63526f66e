package model

import (
	"time"

	"github.com/tidemark/tidemark/watermark"
)

// Tuning is the part of the configuration that paces and bounds the work.
type Tuning struct {
	Lease   time.Duration
	Lanes   int
	Windows watermark.Windows
	// PageSize is the number of keys that a job scans at a time.
	PageSize int
	// MaxRowsPerSecond limits all jobs together; zero is no limit.
	MaxRowsPerSecond int
	// ScanByTime has full loads go by updated_at, and ScanByKey by primary key. With neither
	// they go by key, except that one which is under way keeps its order.
	ScanByTime, ScanByKey bool
	// MaxJobBacklog is how many events may wait in Kafka before jobs hold back.
	// It bounds what a live change can find ahead of it there.
	MaxJobBacklog int
	// LaneCapacity is how many live ids a lane holds. Zero chooses it from the number of generations.
	LaneCapacity int
	// MaxFailures is how many failed documents pause a generation.
	MaxFailures int
	// KeepPrevious is how long a generation stays current after losing its alias.
	KeepPrevious time.Duration
	// StallAfter is how long work may fail to advance before that is reported.
	StallAfter time.Duration
	// ExpireEvery and ExpireRowsPerSecond pace the removal of expired documents.
	ExpireEvery         time.Duration
	ExpireRowsPerSecond int
	// VerifyEvery schedules the audit, which repairs if VerifyRepairs; zero is never.
	VerifyEvery         time.Duration
	VerifyRepairs       bool
	VerifyRowsPerSecond int
	// Polled is set when the feed cannot see deletes.
	Polled bool
}
