package model

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
)

// SeveralServers is the Server of a Position that has Servers.
const SeveralServers = "several"

// Shard is one of the tables, on one of the servers, that an index's documents come
// from. In a list of shards to compare, one with only a Server stands for all of that server's.
type Shard struct {
	// Server is empty unless there are several.
	Server string `json:"server,omitempty"`
	// Database is empty too for one table on mysql.url, which is a shard without a name.
	Database string `json:"database,omitempty"`
	// Table is empty where a definition has no pattern, and so one shard on each server.
	Table string `json:"table,omitempty"`
	// Source counts a definition's sources from 1, or is zero if it has none.
	Source int `json:"source,omitempty"`
	// Shape is that of the shard's own plan, or "" if it cannot be read.
	Shape string `json:"shape,omitempty"`
}

// Covers reports whether s is the other shard, or stands for its whole server.
func (s Shard) Covers(other Shard) bool {
	s.Shape, other.Shape = "", ""
	return s == other || s == Shard{Server: other.Server}
}

// Name tells the shard from the index's others.
func (s Shard) Name() string {
	name := s.Database
	if s.Table != "" {
		name += "." + s.Table
	}
	if s.Server != "" {
		name = s.Server + ":" + name
	}
	if s.Source > 0 {
		name += fmt.Sprintf(" (source %d)", s.Source)
	}
	return name
}

// Roster is an index's shards, in the order of their names.
type Roster []Shard

// Digest names the roster, so that the state need not hold it. It is empty for
// one table on mysql.url, whose roster is not stored: the generation has its Shape.
func (r Roster) Digest() string {
	if len(r) == 1 && r[0].Name() == "" {
		return ""
	}
	hash := sha256.New()
	for _, shard := range r {
		fmt.Fprintf(hash, "%q %s\n", shard.Name(), shard.Shape)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:12])
}

// ReadableOn returns the shards that can be read on a server.
func (r Roster) ReadableOn(server string) Roster {
	return slices.DeleteFunc(slices.Clone(r), func(s Shard) bool { return s.Server != server || s.Shape == "" })
}

// Gaps are the parts of an index whose changes are not being followed.
type Gaps struct {
	// Unreadable names the shards that do not fit the definition or may not be read, with the cause and the fix.
	Unreadable string `json:"unreadable,omitempty"`
	// Down names the servers that do not answer.
	Down []string `json:"down,omitempty"`
	// AllDown is set if those are all the servers that the index reads.
	AllDown bool `json:"all_down,omitempty"`
}

// Scope is the part of an index that a job compares. It is shared between copies: replace it, never change it.
type Scope struct {
	Shards []Shard `json:"shards"`
	// Deletes is set if documents may have lost their rows.
	Deletes bool `json:"deletes,omitempty"`
}

// ServersHealth is the health of each server, in the order of their names.
type ServersHealth []ServerHealth

// ServerHealth says how far the changes of one of several servers have been read.
type ServerHealth struct {
	Name string `json:"name"`
	// ReadTo is a time before which its every commit was read, or zero.
	ReadTo time.Time `json:"read_to,omitzero"`
	// Behind is set while reading has not got to the present for a while.
	Behind bool `json:"behind,omitempty"`
	// Down is why it cannot be used, and Since when that was first seen.
	Down  string    `json:"down,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// Delegate is the process that captures it, if that is not the leader.
	Delegate string `json:"delegate,omitempty"`
}
