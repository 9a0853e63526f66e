package watermark

import "time"

// Phase says which rows a scan is reading, and in which order.
type Phase string

// The phases of a scan. One by time runs Window once or more, then Latest,
// then Undated. One by primary key has the single phase ByKey.
const (
	// Window reads From <= time < To upwards. Zero dates sort into the first.
	Window Phase = "window"
	// Latest reads time >= From downwards, future times included. Downwards it
	// ends however fast rows are updated, since they move behind the cursor.
	Latest Phase = "latest"
	// Undated reads the rows whose time is NULL, by key.
	Undated Phase = "undated"
	// ByKey reads all rows by primary key.
	ByKey Phase = "key"
	// Finished means that nothing is left to read.
	Finished Phase = "finished"
)

// Row is a place in a scan's order, in the text that MySQL gives. Only MySQL
// compares two of them: its collations are not Go's.
type Row struct {
	Time string `json:"time,omitempty"`
	Key  string `json:"key"`
	// Shard is the row's shard, if there are several. They are scanned one after another.
	Shard string `json:"shard,omitempty"`
	// ID is the id of the row's document, if that is not Key. It is no part of the place.
	ID *string `json:"-"`
}

// DocumentID returns the id of the row's document.
func (r Row) DocumentID() string {
	if r.ID != nil {
		return *r.ID
	}
	return r.Key
}

// Cursor is the resumable position of a keyset scan. Its times are readings of
// the column's own wall clock, labelled UTC, so a daylight-saving change cannot
// open a gap between two windows.
type Cursor struct {
	Phase Phase `json:"phase"`
	// From is inclusive and To exclusive; zero is unbounded.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// Began is the clock when the scan started. Later changes belong to the tail.
	Began time.Time `json:"began,omitzero"`
	// After is the last row read in this phase, or nil before the first.
	After *Row `json:"after,omitempty"`
	// Through is where a scan by key ends, if that is before the table does. It is inclusive.
	Through *Row `json:"through,omitempty"`
}

// Clock is one reading of the database's time.
type Clock struct {
	Now time.Time
	// OldestWriter is when the oldest open write transaction began, or zero.
	OldestWriter time.Time
}

// safeWatermark is a time such that no row is expected to commit any more with
// a time before it. It is a whole second, because columns may round to one.
func (c Clock) safeWatermark(margin time.Duration) time.Time {
	safe := c.Now.Add(-margin)
	if !c.OldestWriter.IsZero() && c.OldestWriter.Before(safe) {
		safe = c.OldestWriter
	}
	return safe.Truncate(time.Second)
}

// Windows is the policy that cuts a scan by time into windows.
type Windows struct {
	Overlap time.Duration
	Margin  time.Duration
}

// Start returns the first window: everything before the safe watermark.
func (w Windows) Start(clock Clock) Cursor {
	return Cursor{Phase: Window, To: clock.safeWatermark(w.Margin), Began: clock.Now}
}

// Next returns the cursor that follows once c's phase has no rows left.
func (w Windows) Next(c Cursor, clock Clock) Cursor {
	switch c.Phase {
	case Window:
		// Another window is worth its overlap only if it gains more than that.
		safe := clock.safeWatermark(w.Margin)
		if c.To.Before(c.Began) && safe.After(c.To.Add(w.Overlap)) {
			return Cursor{Phase: Window, From: c.To.Add(-w.Overlap), To: safe, Began: c.Began}
		}
		return Cursor{Phase: Latest, From: c.To, Began: c.Began}
	case Latest:
		return Cursor{Phase: Undated, Began: c.Began}
	default:
		return Cursor{Phase: Finished}
	}
}
