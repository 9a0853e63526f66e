// Package cause names the reasons why a pipeline is not well. Package health judges
// which of them hold, and the commands, probes, metrics and page only show its answer.
package cause

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// Severity says how soon someone must act.
type Severity string

// The severities.
const (
	// Critical: changes do not reach an index.
	Critical Severity = "critical"
	// Warning: changes flow, but something waits for a person.
	Warning Severity = "warning"
	// Pending: an index is behind, and catches up by itself.
	Pending Severity = "pending"
	// Notice: the configured indexes are in sync all the same.
	Notice Severity = "notice"
)

// Part is a stretch of a change's path.
type Part string

// The parts.
const (
	MySQL   Part = "mysql"
	Capture Part = "capture"
	Kafka   Part = "kafka"
	Cluster Part = "cluster"
)

// Cause is one reason why a pipeline is not well.
type Cause struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	Part     Part     `json:"part"`
	// Summary is the same for every cause of a code. Detail is about this one, and can stand alone.
	Summary string `json:"summary"`
	Detail  string `json:"detail"`
	// Next is what to do.
	Next string `json:"next"`
	// Since is zero if it is not known.
	Since time.Time `json:"since,omitzero"`
	// Index is an alias, or "" if the cause is the whole pipeline's. Server is one of several MySQL servers.
	Index  string `json:"index,omitempty"`
	Server string `json:"server,omitempty"`
	// Table is the one whose changes are the cause, if that is known.
	Table string `json:"table,omitempty"`
}

// New returns a cause of the whole pipeline.
func New(code Code, since time.Time, detail, next string) Cause {
	c := Kinds[rank(code)]
	c.Since, c.Detail, c.Next = since, detail, next
	return c
}

// Of returns the cause as one index's.
func (c Cause) Of(alias string) Cause {
	c.Index = alias
	return c
}

// Concerns reports whether the cause bears on an index, or with "" on any.
func (c Cause) Concerns(alias string) bool { return alias == "" || c.Index == "" || c.Index == alias }

// Unready reports whether an index cannot be relied on to follow MySQL.
func (c Cause) Unready() bool { return c.Severity == Critical || c.Code == FirstLoad }

// Delays reports whether a committed change may be waiting because of it.
func (c Cause) Delays() bool {
	return c.Severity == Critical || c.Severity == Pending || c.Code == EmbeddingsStalled || c.Code == CostlyChanges
}

func (c Cause) String() string { return fmt.Sprintf("%s; %s [%s]", c.Detail, c.Next, c.Code) }

// Unreadable is the cause when reading the stored state fails. Nothing else can be judged then.
func Unreadable(err error, since time.Time) Cause {
	if model.NeedsOperator(err) || model.IsError[*model.LoginError](err) {
		return New(StateUnreadable, since, err.Error(), "fix that, then run `tidemark check`")
	}
	return New(ClusterUnreachable, since, err.Error(), "check the cluster and the network; the pipeline goes on by itself")
}

// Sort puts the worst first.
func Sort(causes []Cause) {
	slices.SortStableFunc(causes, func(a, b Cause) int { return rank(a.Code) - rank(b.Code) })
}

func rank(code Code) int {
	return slices.IndexFunc(Kinds, func(kind Cause) bool { return kind.Code == code })
}
