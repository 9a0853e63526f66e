package pipeline

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

// State is the one compare-and-set document of a pipeline. Since the lease,
// the checkpoint and the jobs are saved together, a deposed leader can move
// none of them, and no position is passed without the jobs that it caused.
type State struct {
	// Revision rises with every save.
	Revision uint64          `json:"revision"`
	Epoch    watermark.Epoch `json:"epoch"`
	// StoreIdentity is the identity of the state index when the lease was last taken.
	StoreIdentity string `json:"store_identity,omitempty"`
	// Floor is an epoch seen elsewhere, which the next one must exceed.
	Floor watermark.Epoch `json:"floor,omitempty"`
	Lease Lease           `json:"lease"`
	// Checkpoint has nothing unacknowledged before it.
	Checkpoint  Position       `json:"checkpoint"`
	Transport   TransportState `json:"transport"`
	Generations []Generation   `json:"generations"`
	// LastNumbers keeps a generation's name from being used twice, because
	// Kafka may still hold events for the first.
	LastNumbers map[string]int `json:"last_numbers,omitempty"`
	// Retired are indexes to delete once no sink can still write to them.
	Retired []string `json:"retired,omitempty"`
	Jobs    []Job    `json:"jobs"`
	LastJob int      `json:"last_job"`
	Health  Health   `json:"health"`
	// Watches is shared between copies: replace it, never change it.
	Watches []watch `json:"watches,omitempty"`
}

// Lease says who leads. Owner is empty once the lease is given up.
type Lease struct {
	Owner     string        `json:"owner,omitempty"`
	RenewedAt time.Time     `json:"renewed_at"`
	Duration  time.Duration `json:"duration_ns"`
}

// TransportState is what the leader remembers of Kafka.
type TransportState struct {
	// Topic is empty when events stay in the process.
	Topic string `json:"topic,omitempty"`
	// Since is the first epoch of this unbroken use of the topic. Events from
	// before it may have been overtaken by writes that took another way.
	Since watermark.Epoch `json:"since,omitempty"`
	// Ends is the next offset of each partition in use.
	Ends []int64 `json:"ends,omitempty"`
}

// Role is what a generation is for.
type Role string

// The roles. Every generation gets live changes, whatever its role.
const (
	Live     Role = "live"
	Building Role = "building"
	Previous Role = "previous"
)

// Generation is one numbered index behind an alias.
type Generation struct {
	Alias      string     `json:"alias"`
	Number     int        `json:"number"`
	Role       Role       `json:"role"`
	Definition Definition `json:"definition"`
	// Identity is empty until the index has been created.
	Identity string `json:"identity,omitempty"`
	// Shape is the plan's shape when the index was last complete or owed a job
	// that makes it so. It is cleared whenever changes are not being followed.
	Shape string `json:"shape,omitempty"`
	// Suspended is why the definition does not fit the schema.
	Suspended string `json:"suspended,omitempty"`
	// RebuildReason is why the index's mapping does not fit the schema.
	RebuildReason string `json:"rebuild_reason,omitempty"`
	// Paused is why writes stopped after too many failures.
	Paused string `json:"paused,omitempty"`
	// FailuresAtPause is how many documents had failed when it last paused.
	FailuresAtPause int `json:"failures_at_pause,omitempty"`
	// Filled is set once the generation's first scan has finished.
	Filled bool `json:"filled,omitempty"`
	// Abandoned is when a job that the index was owed was last cancelled. The
	// index may lack changes until a full pass that began later.
	Abandoned time.Time `json:"abandoned,omitzero"`
	// Unlisted is set while the leader's configuration lacks the alias.
	Unlisted bool `json:"unlisted,omitempty"`
	// Superseded is when the generation lost the alias, or was refused it.
	Superseded time.Time `json:"superseded,omitzero"`
	// Compared is when the index was last filled or compared in full.
	Compared time.Time `json:"compared,omitzero"`
	// SyncedTo is a time before which the index has every change.
	SyncedTo time.Time `json:"synced_to,omitzero"`
	// Drift is what the leader's last verify or repair found.
	Drift Drift `json:"drift,omitzero"`
}

// Drift counts the documents that were wrong though no change was on its way.
type Drift struct {
	Found    time.Time `json:"found"`
	Missing  int64     `json:"missing"`
	Stale    int64     `json:"stale"`
	Orphaned int64     `json:"orphaned"`
	// Remaining is how many of them no repair or reconcile has rewritten.
	Remaining int64 `json:"remaining"`
}

// Index returns the name of the generation's own index.
func (g Generation) Index() string { return fmt.Sprintf("%s-%06d", g.Alias, g.Number) }

func generationNumber(alias, index string) (int, bool) {
	number, err := strconv.Atoi(strings.TrimPrefix(index, alias+"-"))
	return number, err == nil && number > 0 && Generation{Alias: alias, Number: number}.Index() == index
}

// halted returns why the generation gets no changes, or "".
func (g Generation) halted() string {
	switch {
	case g.Unlisted:
		return "it is not in the configuration"
	case g.Suspended != "":
		return g.Suspended
	default:
		return g.Paused
	}
}

func (s *State) generation(index string) *Generation {
	for i := range s.Generations {
		if s.Generations[i].Index() == index {
			return &s.Generations[i]
		}
	}
	return nil
}

func (s *State) withRole(alias string, role Role) *Generation {
	for i := range s.Generations {
		if g := &s.Generations[i]; g.Alias == alias && g.Role == role {
			return g
		}
	}
	return nil
}

func (s *State) addGeneration(alias string, role Role, definition Definition) Generation {
	s.noteNumber(alias, s.LastNumbers[alias]+1)
	g := Generation{Alias: alias, Number: s.LastNumbers[alias], Role: role, Definition: definition}
	s.Generations = append(s.Generations, g)
	return g
}

func (s *State) noteNumber(alias string, number int) {
	if s.LastNumbers == nil {
		s.LastNumbers = map[string]int{}
	}
	s.LastNumbers[alias] = max(s.LastNumbers[alias], number)
}

// retire stops following an index and has it deleted.
func (s *State) retire(index, reason string) {
	s.Generations = slices.DeleteFunc(s.Generations, func(g Generation) bool { return g.Index() == index })
	s.Retired = append(s.Retired, index)
	for i := range s.Jobs {
		if job := &s.Jobs[i]; job.Generation == index && !job.ended() {
			job.end(JobFailed, reason)
		}
	}
}

// spare takes an index off the list of those to delete.
func (s *State) spare(index string) {
	s.Retired = slices.DeleteFunc(s.Retired, func(name string) bool { return name == index })
}

// promote makes index the live generation of its alias.
func (s *State) promote(index string) {
	alias := s.generation(index).Alias
	if older := s.withRole(alias, Previous); older != nil && older.Index() != index {
		s.retire(older.Index(), "its generation was retired")
	}
	if live := s.withRole(alias, Live); live != nil {
		live.Role, live.Superseded = Previous, time.Now()
	}
	promoted := s.generation(index)
	promoted.Role, promoted.Superseded = Live, time.Time{}
}

// clone copies all that is changed in place.
func (s *State) clone() State {
	copied := *s
	copied.Generations = slices.Clone(s.Generations)
	copied.LastNumbers = maps.Clone(s.LastNumbers)
	copied.Retired = slices.Clone(s.Retired)
	copied.Jobs = slices.Clone(s.Jobs)
	return copied
}

func (l Lease) alive() bool { return l.Owner != "" && time.Since(l.RenewedAt) < l.Duration }
