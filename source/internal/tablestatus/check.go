package tablestatus

import (
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Times are in seconds.
const (
	// slack allows for a time in the log and one in the catalog that fall on two sides of a second's end.
	slack = 1
	// restorePause is how long a restore may leave a table alone. Some tools create all tables before they fill the first.
	restorePause = 3600
	// cachedFor is how long InnoDB is trusted to keep a table that was just written in its cache, and so its UPDATE_TIME.
	cachedFor = 60
	// rowsInFlight is how far uncommitted rows may put the estimate ahead of the log.
	rowsInFlight = 1000
	// fastestRestore is more rows than a restore inserts in a second.
	fastestRestore = 500_000
	// moving stands for an UPDATE_TIME in the second that it was read in, which later writes may share.
	moving = -1
)

// Check is one comparison of the server's tables with the log. Its steps are Begin, reading the counters,
// reading the log to its end, Cover, a fence if that asks for one, Read, reading the log to its end again, and Finish.
type Check struct {
	Counters Counters
	Reading  Reading
	// Blocked is set if DDL that was counted may still be waiting for a table.
	Blocked bool

	tracker *Tracker
	// explained is what the log explained before the counters were read.
	explained model.DDLCounts
	// begun and covered are the tracker's count of logged DDL at Begin and at Cover.
	begun, covered int
}

// Finding is a table whose documents must be compared.
type Finding struct {
	Table schema.Name
	Cause string
	// Unlogged is set unless a logged write may be the cause.
	Unlogged bool
}

// Begin starts a check. Only one may be under way.
func (t *Tracker) Begin() *Check {
	return &Check{tracker: t, explained: t.state.DDLCounts, begun: t.logged}
}

// Due reports whether anything but the time calls for a check after last, which may be nil.
func (c *Check) Due(last *Check) bool {
	t := c.tracker
	return last == nil || last.Blocked || t.indirect || t.logged != last.begun || c.Counters.Definitions != last.Counters.Definitions ||
		restoring(t.state.Others, t.state.Read)
}

// Cover marks what the check answers for, and reports whether the reading must wait for that to be visible.
func (c *Check) Cover() (fenced bool) {
	t := c.tracker
	c.covered, fenced = t.logged, c.truncated() || c.altered()
	for _, e := range t.entries {
		e.lateIndirect, e.writtenBefore, e.gained, e.lost = 0, e.status.Written, 0, 0
		fenced = fenced || e.status.Indirect != 0 || e.redefined != 0 && e.status.Created == 0
	}
	return fenced
}

// CountsUnlogged reports whether the server has counted DDL that the log has not shown.
// It may also have failed, be still running, or have been on a temporary table.
func (c *Check) CountsUnlogged() bool {
	return c.truncated() || c.altered() || c.dropped() || c.renamed()
}

func (c *Check) truncated() bool { return c.Counters.Truncates > c.tracker.state.Truncates }
func (c *Check) altered() bool   { return c.Counters.Alters > c.tracker.state.Alters }
func (c *Check) dropped() bool   { return c.Counters.Drops > c.tracker.state.Drops }
func (c *Check) renamed() bool   { return c.Counters.Renames > c.tracker.state.Renames }

// restarted reports whether the server has lost its counters and update times since the last check.
func (c *Check) restarted() bool { return c.Counters.Started > c.tracker.state.Started+slack }

func restoring(s model.TableStatus, now int64) bool {
	return s.Restored != 0 && now-s.Restored < restorePause
}

// Findings returns what Finish would.
func (c *Check) Findings() (findings []Finding) {
	for name, e := range c.tracker.entries {
		now, exists := c.Reading.Tables[name]
		if cause := c.unlogged(e, now, exists); cause != "" {
			findings = append(findings, Finding{name, name.String() + " " + cause, true})
		} else if e.status.Indirect != 0 && !c.untouched(e, now) || e.emptiedThroughMerge(now) {
			findings = append(findings, Finding{name, name.String() + " may have been changed by a write that was logged for another table", false})
		}
	}
	return findings
}

// Finish returns the findings, and takes the reading as the new statuses.
func (c *Check) Finish() []Finding {
	t, findings := c.tracker, c.Findings()
	others := &t.state.Others
	others.Indirect = 0
	for name, e := range t.entries {
		if now := c.Reading.Tables[name]; now.Created != 0 && e.redefined <= c.covered && !c.Blocked {
			e.take(now)
			// The counters say nothing of what came before DDL that was read after them.
			e.status.Altered = e.status.Altered && e.redefined > c.begun
		}
		e.status.Indirect, others.Indirect = e.lateIndirect, earliest(others.Indirect, e.lateIndirect)
	}
	for _, f := range findings {
		if e := t.entries[f.Table]; f.Unlogged {
			e.take(c.Reading.Tables[f.Table])
			e.status.Altered, e.status.Restored, others.Restored = false, c.Reading.Began, c.Reading.Began
			if e.status.Updated >= c.Reading.Began {
				e.status.Updated = moving
			}
		}
	}
	t.indirect, t.published = others.Indirect != 0, nil
	if c.Blocked {
		return findings
	}
	t.state.DDLCounts = model.DDLCounts{
		Truncates: nextCount(c.Counters.Truncates, c.explained.Truncates, t.state.Truncates),
		Alters:    nextCount(c.Counters.Alters, c.explained.Alters, t.state.Alters),
		Drops:     nextCount(c.Counters.Drops, c.explained.Drops, t.state.Drops),
		Renames:   nextCount(c.Counters.Renames, c.explained.Renames, t.state.Renames),
	}
	t.state.Read, t.state.Started, others.Defined = c.Reading.Began, c.Counters.Started, max(others.Defined, c.Reading.Began)
	return findings
}

// nextCount returns the count to expect after a check. What the log explained
// beyond the server's count was counted before an earlier check, or before a restart.
func nextCount(counted, explainedBefore, explained int64) int64 {
	return max(counted, explained-max(0, explainedBefore-counted))
}

// mayHideRestore reports whether unlogged DDL may have replaced a table's rows before its logged ALTER TABLE.
// Temporary tables are dropped and truncated unlogged too, so a table that cannot have been filled in the time is cleared.
func (c *Check) mayHideRestore(now model.TableStatus) bool {
	seconds := c.Reading.Ended - c.tracker.state.Read + slack
	return c.restarted() || c.renamed() || (c.dropped() || c.truncated()) && now.Rows < seconds*fastestRestore
}

func (e *Entry) replaced(now model.TableStatus) bool {
	was := e.status
	if was.Created != 0 {
		return now.Created != was.Created
	}
	return was.Defined != 0 && now.Created > was.Defined+slack
}

// unlogged says what was done to the table with the binlog off, or returns "".
func (c *Check) unlogged(e *Entry, now model.TableStatus, exists bool) string {
	was := e.status
	switch {
	case !exists && was.Created != 0:
		return "was dropped or renamed with the binlog off"
	case now.Created == 0:
		return ""
	case e.replaced(now):
		return "was replaced or altered with the binlog off"
	case was.Altered && c.mayHideRestore(now):
		return "may have been replaced with the binlog off before it was altered"
	case was.Created == 0:
		return ""
	}
	d := c.compare(e, now)
	switch {
	case c.emptied(e, d):
		return "may have been emptied or exchanged with the binlog off"
	case restoring(was, c.Reading.Began) && (d.written || d.grown):
		return "is still being filled with the binlog off"
	}
	return ""
}

// difference is how a table has changed beyond what the log explains.
type difference struct {
	// written, grown, halved and recounted can all come of an unlogged INSERT, UPDATE or DELETE too.
	written, grown, halved, recounted bool
	// turned is set if a table with no logged writes has become empty, or stopped being so.
	turned bool
	// idFell and timeFell cannot come of those.
	idFell, timeFell bool
	// timeStood is set if the last write is still one from before the last check.
	timeStood bool
}

func (c *Check) compare(e *Entry, now model.TableStatus) difference {
	was, state := e.status, &c.tracker.state
	written := was.Written
	if e.dependent {
		written = max(written, state.Others.Written)
	}
	quiet := written < state.Read-slack
	timeLost := now.Updated == 0 && (was.Updated != 0 || e.writtenBefore >= state.Read-slack && !e.dependent)
	return difference{
		written:   now.Updated != was.Updated && now.Updated > written+slack,
		grown:     !quiet && now.Rows > was.Rows+rowsInFlight,
		halved:    now.Rows*2 < was.Rows-e.gained && (quiet || !e.dependent),
		recounted: quiet && (now.Rows != was.Rows || now.Partitions != was.Partitions),
		turned:    quiet && (now.Rows == 0) != (was.Rows == 0),
		timeStood: e.timed && now.Updated != 0 && now.Updated == was.Updated && was.Updated < state.Read,
		idFell:    now.NextID < was.NextID,
		timeFell:  e.timed && (timeLost || quiet && now.Updated < was.Updated),
	}
}

// emptied reports whether a TRUNCATE or an ALTER TABLE that is not in the log may have been on the table.
func (c *Check) emptied(e *Entry, d difference) bool {
	switch {
	case c.restarted(): // the counters and times are gone, and either of these alone may come of the restart
		return d.idFell && d.halved
	case d.timeStood && e.truncateMovesTime && e.table.Partitioning() == "" && !c.altered(): // whatever the estimate says
		return false
	case c.truncated() || c.altered() && e.table.Partitioning() != "":
		// InnoDB also revises its estimate by itself, so that counts only where the times can miss a change.
		return d.idFell || d.timeFell || d.written || d.halved || d.recounted && (!e.timed || e.table.Partitioning() != "")
	case c.altered():
		discardedAndImported := c.Counters.Alters-c.tracker.state.Alters >= 2
		return d.idFell || d.timeFell || d.turned || discardedAndImported && d.recounted
	}
	return false
}

// emptiedThroughMerge goes by MyISAM's count of rows, which is exact. A TRUNCATE names only the MERGE table.
func (e *Entry) emptiedThroughMerge(now model.TableStatus) bool {
	return e.table.Mergeable() && now.Created != 0 && now.Rows == 0 && e.status.Rows > 0
}

// untouched reports whether it is proved that no write has reached the table since its Indirect.
func (c *Check) untouched(e *Entry, now model.TableStatus) bool {
	was := e.status
	switch {
	case !e.timed || now.Created == 0 || was.Created == 0:
		return false
	case now.Updated == 0:
		return was.Updated == 0 && !c.restarted() && c.Reading.Ended-was.Indirect < cachedFor
	}
	// MariaDB gives the time at which the transaction began, so being earlier than the statement is not enough.
	return now.Updated == was.Updated && now.Updated < was.Indirect
}
