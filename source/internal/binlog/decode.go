package binlog

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"
)

// decoder parses raw events. The library's own parsing would unpack a
// compressed transaction whole before handing over its first event.
type decoder struct {
	// inner parses the events inside a compressed transaction, which have no checksums.
	outer, inner *replication.BinlogParser
	unpacked     *zstd.Decoder
	// rowData is the undecoded part of the latest rows event.
	rowData []byte
}

func newDecoder(flavor string) (_ *decoder, err error) {
	d := &decoder{outer: replication.NewBinlogParser(), inner: replication.NewBinlogParser()}
	for _, p := range []*replication.BinlogParser{d.outer, d.inner} {
		p.SetFlavor(flavor)
		p.SetRowsEventDecodeFunc(d.keepRows)
		p.SetTableMapOptionalMetaDecodeFunc(func([]byte) error { return nil })
	}
	// Without concurrency it starts no goroutine, and needs no Close.
	d.unpacked, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	return d, err
}

func (d *decoder) keepRows(e *replication.RowsEvent, data []byte) error {
	at, err := e.DecodeHeader(data)
	d.rowData = data[at:]
	return err
}

// parse decodes any event but a compressed transaction.
func (d *decoder) parse(raw *replication.BinlogEvent) (*replication.BinlogEvent, error) {
	if raw.Header.EventType == replication.FORMAT_DESCRIPTION_EVENT {
		format := bytes.Clone(raw.RawData)
		format[len(format)-replication.BinlogChecksumLength-1] = byte(replication.BINLOG_CHECKSUM_ALG_OFF)
		if _, err := d.inner.Parse(format); err != nil {
			return nil, err
		}
	}
	if raw.Header.EventType == replication.TABLE_MAP_EVENT {
		retypeCompressed(raw.RawData)
	}
	switch raw.Header.EventType {
	case replication.PREVIOUS_GTIDS_EVENT:
		return parseWith(decodePreviousGTIDs, raw)
	case replication.GTID_TAGGED_LOG_EVENT:
		return parseWith(decodeTaggedGTID, raw)
	}
	return d.outer.Parse(raw.RawData)
}

func parseWith(decode func([]byte) (replication.Event, error), raw *replication.BinlogEvent) (*replication.BinlogEvent, error) {
	event, err := decode(raw.Event.(*replication.GenericEvent).Data)
	if err != nil {
		return nil, &replication.EventError{Header: raw.Header, Err: err.Error()}
	}
	return &replication.BinlogEvent{Header: raw.Header, Event: event}, nil
}

// retypeCompressed gives MariaDB's COMPRESSED columns the plain types, whose values are
// framed alike. The library does not know them, and would misread the later columns' sizes.
func retypeCompressed(tableMap []byte) {
	const compressedBlob, compressedVarchar = 140, 141
	const idAndFlags, longestCount = 8, 3
	at := replication.EventHeaderSize + idAndFlags
	for range 2 { // the database's name and the table's each have a length before them, and a zero after
		if at < len(tableMap) {
			at += int(tableMap[at]) + 2
		}
	}
	if at+longestCount > len(tableMap) {
		return // the parser reports it
	}
	count, types := int(tableMap[at]), tableMap[at+1:]
	if count > 250 {
		count, types = int(littleEndian(types[:2])), types[2:]
	}
	for i, logged := range types[:min(count, len(types))] {
		switch logged {
		case compressedBlob:
			types[i] = mysql.MYSQL_TYPE_BLOB
		case compressedVarchar:
			types[i] = mysql.MYSQL_TYPE_VARCHAR
		}
	}
}

// unpack visits the events of a compressed transaction one at a time, while visit returns true.
func (d *decoder) unpack(payload []byte, visit func(*replication.BinlogEvent) bool) error {
	// Fields of a type, a length and a value come before the compressed bytes.
	for len(payload) > 1 && payload[0] != replication.OTW_PAYLOAD_HEADER_END_MARK {
		payload = payload[min(2+int(payload[1]), len(payload)):]
	}
	if len(payload) < 2 {
		return io.ErrUnexpectedEOF
	}
	if err := d.unpacked.Reset(bytes.NewReader(payload[1:])); err != nil {
		return err
	}
	const sizeAt = 9
	header := make([]byte, replication.EventHeaderSize)
	for {
		if _, err := io.ReadFull(d.unpacked, header); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		// Each event has its own memory, because the parser keeps table maps.
		data := make([]byte, max(mysql.FixedLengthInt(header[sizeAt:sizeAt+4]), replication.EventHeaderSize))
		if _, err := io.ReadFull(d.unpacked, data[copy(data, header):]); err != nil {
			return err
		}
		e, err := d.inner.Parse(data)
		if undecodable, ok := errors.AsType[*replication.EventError](err); ok {
			return errors.New(undecodable.Err) // without the event's bytes, which hold users' data
		}
		if err != nil || !visit(e) {
			return err
		}
	}
}
