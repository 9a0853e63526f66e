package model

import (
	"cmp"
	"maps"
)

// LastRead says how new the rows may be that documents show of one server. Reads see rows
// that are newer than the checkpoint, so only this tells whether a failover has lost any.
type LastRead struct {
	// Server is the identity of the server that was last read.
	Server string `json:"server"`
	// GTIDs is what it had executed when reading stopped. It is empty until a leader has said so.
	GTIDs string `json:"gtid_set,omitempty"`
	// Includes is the checkpoint's server, if that is an earlier one and Server has all that was read of it.
	Includes string `json:"includes,omitempty"`
}

// Covers reports whether a server that has GTIDs thereby has all that was read of an earlier one.
func (r LastRead) Covers(earlier, server string) bool {
	return (r.Server == earlier || r.Includes == earlier) && (r.GTIDs != "" || r.Server == server)
}

// WithLastReads returns the position with the LastRead of each server, by name.
func (p Position) WithLastReads(reads map[string]LastRead) Position {
	p.LastRead, p.Servers = reads[""], maps.Clone(p.Servers)
	for name, own := range p.Servers {
		own.LastRead = reads[name]
		p.Servers[name] = own
	}
	return p
}

// MovedTo returns an earlier position as one in the logs that now is in. Where a failover
// has lost nothing, its GTIDs hold for the new server too. Elsewhere it stays as it is.
func (p Position) MovedTo(now Position) Position {
	if p.Server != now.Server && p.UsesGTIDs && now.UsesGTIDs && p.FirstServer() == now.FirstServer() {
		return Position{Server: now.Server, Follows: p.FirstServer(), UsesGTIDs: true, GTIDs: p.GTIDs, Layouts: p.Layouts, Tick: p.Tick}
	}
	p.Servers = maps.Clone(p.Servers)
	for name, own := range p.Servers {
		p.Servers[name] = own.MovedTo(now.Servers[name])
	}
	return p
}

// FirstServer identifies the server from which reading has come to this position without a gap.
func (p Position) FirstServer() string { return cmp.Or(p.Follows, p.Server) }
