package binlog

import (
	"bytes"
	"math"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tidemark/tidemark/watermark"
)

// Kind is what an Event tells.
type Kind int

// The kinds. Begin and End enclose every change.
const (
	// FileStart comes first for each file, also one that is entered midway.
	FileStart Kind = iota
	// EarlierGTIDs gives, in Text, the GTIDs of all earlier files.
	EarlierGTIDs
	// Between moves the position outside a transaction.
	Between
	Begin
	// XAStart says that the transaction's changes may not be committed at its End.
	XAStart
	RowChanges
	// Statement is DDL, or a change that was logged as SQL.
	Statement
	// Incident says that changes are missing from the log, or cannot be understood.
	Incident
	// XAPrepare, XACommit and XARollback name the transaction in Text.
	XAPrepare
	XACommit
	XARollback
	End
)

// Event is one step through the log.
type Event struct {
	Kind Kind
	// At is just after the event.
	At watermark.Coordinates
	// Time is when the file was created, the transaction committed, or the statement began.
	Time time.Time
	// GTID is a Begin's, and zero for an anonymous transaction.
	GTID GTID
	Rows Rows
	// TwoPhase is set on an End that the log and a storage engine commit together.
	TwoPhase bool
	// Text is a Statement's SQL, in its client's character set; Database is its session's default.
	Text, Database string
	Session        Session
	// Took is how long after Time a Statement was logged.
	Took time.Duration
}

const mariaDBPreparedXA = 64

// translator turns the library's events into ours.
type translator struct {
	visit func(*Event) error
	// checkSender is given the id of the server that sends the log.
	checkSender func(serverID uint32) error
	// stopped is the error that visit or checkSender returned.
	stopped error
	// byGTID is set when the server may skip transactions, and say so in heartbeats.
	byGTID  bool
	event   Event
	decoder *decoder

	inside bool
	// open is set once the transaction is known to end in a commit of its own.
	open bool
	xid  string
}

// HandleEvent implements replication.EventHandler, for events whose checksums are verified.
func (t *translator) HandleEvent(raw *replication.BinlogEvent) error {
	if payload, ok := raw.Event.(*replication.GenericEvent); ok && raw.Header.EventType == replication.TRANSACTION_PAYLOAD_EVENT {
		t.advance(raw)
		err := t.decoder.unpack(payload.Data, func(inner *replication.BinlogEvent) bool {
			t.translate(inner)
			return t.stopped == nil
		})
		if err != nil {
			return &replication.EventError{Header: raw.Header, Err: err.Error()}
		}
		return t.stopped
	}
	// The sender makes this event up to begin a dump, so it has the sender's id.
	if raw.Header.EventType == replication.ROTATE_EVENT && raw.Header.Timestamp == 0 && t.event.At.File == "" {
		t.stopped = t.checkSender(raw.Header.ServerID)
		if t.stopped != nil {
			return t.stopped
		}
	}
	e, err := t.decoder.parse(raw)
	if err != nil {
		return err
	}
	t.advance(e)
	t.translate(e)
	return t.stopped
}

func (t *translator) advance(e *replication.BinlogEvent) {
	at, end := &t.event.At, uint64(e.Header.LogPos)
	switch event := e.Event.(type) {
	case *replication.RotateEvent:
		*at = watermark.Coordinates{File: string(event.NextLogName), Offset: event.Position}
	case *replication.HeartbeatEvent:
		if event.Version == 2 {
			end = event.Offset
		}
		if t.byGTID && !t.inside && event.Filename == at.File {
			at.Offset = max(at.Offset, end)
		}
	case *replication.FormatDescriptionEvent, *replication.PreviousGTIDsEvent, *replication.MariadbGTIDListEvent:
		// These may be sent from the file's start though we asked for its middle.
		at.Offset = max(at.Offset, end)
	default:
		if end != 0 {
			*at = at.Advance(e.Header.LogPos)
		}
	}
}

func (t *translator) emit(kind Kind) {
	t.event.Kind = kind
	if t.stopped == nil {
		t.stopped = t.visit(&t.event)
	}
}

func (t *translator) emitText(kind Kind, text string) {
	t.event.Text = text
	t.emit(kind)
}

func (t *translator) begin(gtid GTID) {
	t.inside, t.open, t.event.GTID = true, false, gtid
	t.emit(Begin)
}

func (t *translator) end() {
	t.inside, t.open = false, false
	t.emit(End)
}

func (t *translator) beginMySQL(e *replication.GTIDEvent) {
	if micros := e.ImmediateCommitTimestamp; micros != 0 && micros < math.MaxInt64 {
		t.event.Time = time.UnixMicro(int64(micros))
	}
	t.begin(GTID{mysql: e})
}

func (t *translator) translate(e *replication.BinlogEvent) {
	t.event.Time = time.Unix(int64(e.Header.Timestamp), 0)
	switch event := e.Event.(type) {
	case *replication.RowsEvent:
		t.event.Rows = Rows{event: event, eventType: e.Header.EventType, data: t.decoder.rowData}
		t.emit(RowChanges)
	case *replication.XIDEvent:
		t.event.TwoPhase = true
		t.end()
		t.event.TwoPhase = false
	case *replication.GTIDEvent:
		t.beginMySQL(event)
	case *replication.MariadbGTIDEvent:
		t.begin(GTID{mariaDB: &event.GTID})
		t.open = !event.IsStandalone()
		if event.Flags&mariaDBPreparedXA != 0 {
			t.emit(XAStart)
		}
	case *replication.QueryEvent:
		t.query(event)
	case *replication.FormatDescriptionEvent:
		t.inside, t.open = false, false // a crash may have cut the last file short
		t.emit(FileStart)
	case *replication.PreviousGTIDsEvent:
		t.emitText(EarlierGTIDs, event.GTIDSets)
	case *replication.ExecuteLoadQueryEvent:
		t.emitText(Incident, "a LOAD DATA was logged as a statement")
	case *replication.RotateEvent, *replication.TableMapEvent:
	case *replication.GenericEvent:
		t.generic(e.Header, event.Data)
	default:
		if !t.inside && t.event.At.File != "" {
			t.emit(Between)
		}
	}
}

func (t *translator) query(e *replication.QueryEvent) {
	if !t.inside {
		t.begin(GTID{})
	}
	if bytes.Equal(e.Query, []byte("BEGIN")) {
		t.open = true
		return
	}
	sql := string(e.Query)
	verb, xid, _ := strings.Cut(strings.TrimPrefix(sql, "XA "), " ")
	switch xa := strings.HasPrefix(sql, "XA "); {
	case sql == "COMMIT" || sql == "ROLLBACK":
		t.open = false
	case xa && verb == "START":
		t.open = true
		t.emit(XAStart)
	case xa && verb == "END":
		t.xid = xid
	case xa && verb == "COMMIT":
		t.open = false
		t.emitText(XACommit, xid)
	case xa && verb == "ROLLBACK":
		t.open = false
		t.emitText(XARollback, xid)
	default:
		t.event.Database, t.event.Session = string(e.Schema), sessionOf(e.StatusVars)
		t.event.Took = time.Duration(int32(e.ExecutionTime)) * time.Second // negative if the session set its clock ahead
		t.emitText(Statement, sql)
		t.open = t.open || strings.HasPrefix(sql, "CREATE TABLE") && strings.HasSuffix(sql, "START TRANSACTION")
	}
	if !t.open {
		t.end()
	}
}

func (t *translator) generic(header *replication.EventHeader, data []byte) {
	switch header.EventType {
	case replication.XA_PREPARE_LOG_EVENT:
		if onePhase := len(data) > 0 && data[0] != 0; !onePhase {
			t.emitText(XAPrepare, t.xid)
		}
		t.end()
		return
	case replication.INCIDENT_EVENT:
		t.incident("the server logged an incident: changes are missing from its binlog")
		return
	case replication.STOP_EVENT, replication.RAND_EVENT, replication.USER_VAR_EVENT, replication.APPEND_BLOCK_EVENT,
		replication.DELETE_FILE_EVENT, replication.IGNORABLE_EVENT, replication.TRANSACTION_CONTEXT_EVENT,
		replication.VIEW_CHANGE_EVENT, replication.MARIADB_START_ENCRYPTION_EVENT:
	default:
		if header.Flags&replication.LOG_EVENT_IGNORABLE_F == 0 {
			t.incident("the binlog holds an event of a type that this release does not know")
		}
	}
	if !t.inside {
		t.emit(Between)
	}
}

func (t *translator) incident(reason string) {
	if !t.inside {
		t.begin(GTID{})
	}
	t.emitText(Incident, reason)
	if !t.open {
		t.end()
	}
}
