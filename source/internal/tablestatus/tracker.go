// Package tablestatus finds changes that the binlog does not show under a table's name. It compares
// what information_schema says of the table, which takes only SELECT, with what the log explains.
//
//   - A table with another CREATE_TIME, and no logged DDL, was dropped and made again, or swapped.
//   - TRUNCATE, EXCHANGE PARTITION and IMPORT TABLESPACE keep that time. But the server counts them, so
//     one that is counted and not logged is put down to each table that has changed without a logged cause.
//   - A logged ALTER TABLE erases those signs. A table that had one is suspect if a DROP TABLE, a
//     RENAME TABLE or a TRUNCATE has been counted and not logged since the last check.
//   - A logged statement may reach any table through a trigger, a view or a function. A table whose
//     UPDATE_TIME is unchanged, and earlier than the statement, was not reached.
package tablestatus

import (
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// maxStored is the most tables whose statuses go into a checkpoint.
const maxStored = 200

// Tracker holds the statuses of the followed tables at the reader's position. It does no I/O.
type Tracker struct {
	entries map[schema.Name]*Entry
	tables  []*schema.Table
	// state's Tables are those that are not followed now. A table that is away in the middle of its restore is one.
	state model.TableStatuses
	// published is nil if something has changed since it was made.
	published *model.TableStatuses
	// logged counts the DDL that was noted.
	logged int
	// indirect is whether some entry awaits a verdict on an indirect write.
	indirect bool
}

// Entry is one table's part of a Tracker.
type Entry struct {
	tracker *Tracker
	table   *schema.Table
	status  model.TableStatus
	// timed is whether the server moves UPDATE_TIME with every write.
	timed bool
	// truncateMovesTime is whether a TRUNCATE changes UPDATE_TIME too. MariaDB and MySQL 5.7 keep it.
	truncateMovesTime bool
	// dependent is whether changes that are logged under another followed table's name may be to its rows.
	dependent bool
	// redefined is the tracker's count at the table's last logged DDL.
	redefined int
	// lateIndirect is status.Indirect for the writes that were read after the present check began.
	lateIndirect int64
	// writtenBefore is status.Written from before the present check's reading, which may lack later writes.
	writtenBefore int64
	// gained and lost are the rows of those later writes.
	gained, lost int64
}

// NewTracker goes on from stored, which is nil if nothing is known.
func NewTracker(server *conn.Server, tables []*schema.Table, stored *model.TableStatuses) *Tracker {
	t := &Tracker{entries: map[schema.Name]*Entry{}, tables: tables}
	if stored != nil {
		t.state = *stored
	}
	t.state.Tables = maps.Clone(t.state.Tables)
	for _, table := range tables {
		status, listed := t.state.Tables[table.Name.SQL()]
		if !listed {
			status = t.state.Others
		}
		delete(t.state.Tables, table.Name.SQL())
		cascades := slices.ContainsFunc(table.ForeignKeys, func(fk schema.ForeignKey) bool {
			return fk.OnDelete != schema.Nothing || fk.OnUpdate != schema.Nothing
		})
		t.entries[table.Name] = &Entry{
			tracker: t, table: table, status: status, dependent: cascades || table.Mergeable(),
			truncateMovesTime: !server.MariaDB && !server.MySQL57,
			timed:             table.Mergeable() || table.Transactional && (!server.MySQL57 || table.Partitioning() == ""),
		}
		t.indirect = t.indirect || status.Indirect != 0
	}
	// The log is not read for the others, so only what is known of their creation stays true.
	for name, status := range t.state.Tables {
		if status.Created == 0 {
			delete(t.state.Tables, name)
		} else {
			t.state.Tables[name] = model.TableStatus{Defined: status.Created, Restored: status.Restored}
		}
	}
	return t
}

// Tables returns those that are tracked.
func (t *Tracker) Tables() []*schema.Table { return t.tables }

// Entry returns nil for a table that is not tracked. Its methods then do nothing.
func (t *Tracker) Entry(name schema.Name) *Entry { return t.entries[name] }

// Stored returns what to keep with the position. It is shared, and must not be changed.
func (t *Tracker) Stored() *model.TableStatuses {
	if t.published != nil {
		return t.published
	}
	t.published = new(t.state)
	t.published.Tables = nil
	if len(t.entries) > maxStored {
		return t.published
	}
	t.published.Tables = map[string]model.TableStatus{}
	maps.Copy(t.published.Tables, t.state.Tables)
	for name, e := range t.entries {
		t.published.Tables[name.SQL()] = e.status
	}
	return t.published
}

// NoteDDL records logged DDL, on any table, that ended at a time.
func (t *Tracker) NoteDDL(ended int64, counts model.DDLCounts) {
	t.state.Truncates += counts.Truncates
	t.state.Alters += counts.Alters
	t.state.Drops += counts.Drops
	t.state.Renames += counts.Renames
	t.state.Others.Defined = max(t.state.Others.Defined, ended)
	t.logged, t.published = t.logged+1, nil
}

// NoteRedefined records that the DDL last given to NoteDDL was on the table.
func (e *Entry) NoteRedefined(ended int64, keptRows bool) {
	if e == nil {
		return
	}
	s := &e.status
	*s = model.TableStatus{Defined: max(ended, s.Created, s.Defined), Altered: s.Altered || keptRows, Indirect: s.Indirect, Restored: s.Restored}
	e.redefined, e.tracker.published = e.tracker.logged, nil
}

// NoteWrite records a logged change, and how many rows the table gained by it.
func (e *Entry) NoteWrite(committed, gained int64) {
	if e == nil {
		return
	}
	t := e.tracker
	e.status.Written, e.status.Rows = max(e.status.Written, committed), e.status.Rows+gained
	e.gained, e.lost = e.gained+max(gained, 0), e.lost+max(-gained, 0)
	t.state.Others.Written, t.published = max(t.state.Others.Written, committed), nil
}

// NoteIndirect records a logged write that began at a time, and may have reached the table.
func (e *Entry) NoteIndirect(began int64) {
	if e == nil {
		return
	}
	t := e.tracker
	e.status.Indirect, e.lateIndirect = earliest(e.status.Indirect, began), earliest(e.lateIndirect, began)
	t.state.Others.Indirect = earliest(t.state.Others.Indirect, began)
	t.indirect, t.published = true, nil
}

// earliest reads zero as never.
func earliest(a, b int64) int64 {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// Adopt takes a reading from the start of a term as the status of each table that has none, unless it is
// newer than the log explains. It is taken before any document is read, so what came earlier is in those.
func (t *Tracker) Adopt(c Counters, r Reading) {
	resumed := t.state.Read != 0
	if !resumed {
		t.state = model.TableStatuses{Read: r.Began, Started: c.Started, DDLCounts: c.DDLCounts, Others: model.TableStatus{Defined: r.Began}}
	}
	for name, e := range t.entries {
		now := r.Tables[name]
		if e.status.Created == 0 && now.Created != 0 && !e.replaced(now) {
			e.take(now)
			// With too many tables to store, only its time of creation says that this one was altered.
			if resumed && len(t.entries) > maxStored && now.Created >= t.state.Read-slack {
				e.status.Altered = true
			}
		}
	}
	t.published = nil
}

// Unknown returns the tables that have no status to compare with.
func (t *Tracker) Unknown() []*schema.Table {
	return slices.DeleteFunc(slices.Clone(t.tables), func(table *schema.Table) bool { return t.entries[table.Name].status.Created != 0 })
}

func (e *Entry) take(now model.TableStatus) {
	now.Written, now.Indirect, now.Restored, now.Altered = e.status.Written, e.status.Indirect, e.status.Restored, e.status.Altered
	// The reading may have come before the latest deletes. Too high a number would later look like a TRUNCATE.
	now.Rows = max(0, now.Rows-e.lost)
	e.status = now
}
