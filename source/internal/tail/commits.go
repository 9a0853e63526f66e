package tail

import (
	"maps"

	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/watermark"
)

// commits is what a fence needs to know of the transactions read so far.
type commits struct {
	// sawGTID and sawAnonymous say which kinds were read. The log holds both while
	// gtid_mode is being changed.
	sawGTID, sawAnonymous bool
	// counted is the number of anonymous two-phase commits read. Other transactions
	// are left out, because one commit can log a second for non-transactional tables.
	counted uint64
	// xa holds the ids of the XA commits that are not yet known to be visible. The
	// value tells one use of an id from the next.
	xa     map[string]uint64
	lastXA uint64
	// lastEnd is where the last transaction ends.
	lastEnd watermark.Coordinates
}

func (c *commits) begin(gtid binlog.GTID) {
	if gtid.Anonymous() {
		c.sawAnonymous = true
	} else {
		c.sawGTID = true
	}
}

func (c *commits) end(gtid binlog.GTID, twoPhase bool, at watermark.Coordinates) {
	c.lastEnd = at
	if twoPhase && gtid.Anonymous() {
		c.counted++
	}
}

func (c *commits) commitXA(xid string) {
	if c.xa == nil {
		c.xa = map[string]uint64{}
	}
	c.lastXA++
	c.xa[xid] = c.lastXA
	// No fence runs while only other tables change. A commit this old has long ended.
	if len(c.xa) > 2*maxPrepared {
		c.forgetXA(func(_ string, number uint64) bool { return number+maxPrepared <= c.lastXA })
	}
}

// prepareXA ends the wait for an earlier commit of xid: an id is free only after that.
func (c *commits) prepareXA(xid string) { delete(c.xa, xid) }

func (c *commits) forgetXA(visible func(xid string, number uint64) bool) {
	maps.DeleteFunc(c.xa, visible)
}
