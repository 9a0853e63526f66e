package model

import (
	"time"
)

// Outage is a run of failed attempts to use a server.
type Outage struct {
	// Error is the latest attempt's, made at Seen.
	Error string    `json:"error"`
	Since time.Time `json:"since"`
	Seen  time.Time `json:"seen"`
	// Answered is set if the server was reached, and Login if it then refused the account.
	Answered bool `json:"answered,omitempty"`
	Login    bool `json:"login,omitempty"`
}

// A process that keeps trying reports its outage more often than this.
const outageMaxAge = time.Minute

// Outlasts reports whether someone is still trying, and no term has begun since.
func (o Outage) Outlasts(lease Lease) bool {
	return o.Seen.After(lease.RenewedAt) && time.Since(o.Seen) < outageMaxAge
}

// RefusalError is the error of a server that was reached, and cannot be used.
type RefusalError struct {
	Err error
	// Login is set if it refused the account.
	Login bool
}

func (e *RefusalError) Error() string { return e.Err.Error() }

func (e *RefusalError) Unwrap() error { return e.Err }

// StuckPartition is a partition whose events wait while others are applied.
type StuckPartition struct {
	Number int       `json:"number"`
	Events int64     `json:"events"`
	Since  time.Time `json:"since"`
	// Others counts the further partitions that are stuck.
	Others int `json:"others,omitempty"`
}
