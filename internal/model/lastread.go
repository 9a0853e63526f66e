package model

import (
	"cmp"
	"maps"

	"github.com/tidemark/tidemark/watermark"
)

// LastRead says how new the rows may be that documents show of one server. Reads see rows
// that are newer than the checkpoint, so only this tells whether a failover has lost any.
type LastRead struct {
	// Epoch is the last term in which a process read the server.
	Epoch watermark.Epoch `json:"epoch"`
	// Executed is zero until that process has stopped reading, and has said so.
	Executed Executed `json:"executed,omitzero"`
}

// Executed is the GTID set that a server had when a process last read it.
type Executed struct {
	GTIDs string `json:"gtid_set"`
	// Servers are the identities whose reads the set covers: that server, and the one before if the failover lost nothing.
	Servers []string `json:"servers"`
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
