package kafka

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

const (
	// format versions both the records and the metadata of offset commits.
	format = 1
	// routedFormat is only for a put with a routing, which an older release would write without it.
	routedFormat = 2
	headerKey    = "tidemark"
	routingKey   = "tidemark-routing"
	// originKey only saves work, so a release that does not know it may pass over it.
	originKey = "tidemark-origin"
	// opMark starts an epoch in a partition. It has a body only if its leader
	// found that earlier events were lost.
	opMark model.Op = "mark"
)

var errForeign = errors.New("not a Tidemark event")

func markOf(epoch watermark.Epoch, loss string) model.Event {
	return model.Event{Op: opMark, Version: epoch.First(), Body: []byte(loss)}
}

// size is roughly what an event takes in a batch, or in memory.
func size(e model.Event) int {
	return len(e.ID) + len(e.Body) + len(e.Index) + len(e.Routing) + len(e.Origin.Table) + 64
}

// encoder is a kafkago.RecordReader over events. It reuses one record, which
// kafka-go writes out before it asks for the next.
type encoder struct {
	events     []model.Event
	next       int
	id         []byte
	key, value field
	// header, routing and origin are the values of headers.
	header, routing, origin []byte
	headers                 [3]kafkago.Header
	record                  kafkago.Record
}

type field struct{ bytes.Reader }

func (*field) Close() error { return nil }

func (c *encoder) ReadRecord() (*kafkago.Record, error) {
	if c.next == len(c.events) {
		return nil, io.EOF
	}
	e := &c.events[c.next]
	if c.next == 0 || !sameHeader(e, &c.events[c.next-1]) {
		c.header = appendHeader(c.header[:0], e)
	}
	c.next++
	c.record = kafkago.Record{Headers: append(c.headers[:0], kafkago.Header{Key: headerKey, Value: c.header})}
	if e.Routing != "" {
		c.routing = append(c.routing[:0], e.Routing...)
		c.record.Headers = append(c.record.Headers, kafkago.Header{Key: routingKey, Value: c.routing})
	}
	if e.Origin != (model.Origin{}) {
		c.origin = append(append(append(c.origin[:0], e.Origin.Sparing...), ' '), e.Origin.Table...)
		c.record.Headers = append(c.record.Headers, kafkago.Header{Key: originKey, Value: c.origin})
	}
	if e.Op != opMark {
		c.id = append(c.id[:0], e.ID...)
		c.key.Reset(c.id)
		c.record.Key = &c.key
	}
	if len(e.Body) > 0 {
		c.value.Reset(e.Body)
		c.record.Value = &c.value
	}
	return &c.record, nil
}

func sameHeader(a, b *model.Event) bool {
	return a.Version == b.Version && a.Op == b.Op && a.Index == b.Index && formatOf(a) == formatOf(b)
}

func formatOf(e *model.Event) int {
	if e.Routing != "" {
		return routedFormat
	}
	return format
}

func appendHeader(b []byte, e *model.Event) []byte {
	b = fmt.Appendf(b, "%d %s %d", formatOf(e), e.Op, e.Version)
	if e.Op == opMark {
		return b
	}
	return append(append(b, ' '), e.Index...)
}

// decoder remembers the last header, which most records share with their neighbour.
type decoder struct {
	header []byte
	parsed model.Event
}

// decode returns errForeign for a record that Tidemark did not write, and a
// FatalError for one that a later release wrote.
func (d *decoder) decode(r *kafkago.Record) (model.Event, error) {
	var header, routing, origin []byte
	for _, h := range r.Headers {
		switch h.Key {
		case headerKey:
			header = h.Value
		case routingKey:
			routing = h.Value
		case originKey:
			origin = h.Value
		}
	}
	if d.header == nil || !bytes.Equal(header, d.header) {
		parsed, err := parseHeader(string(header))
		if err != nil {
			return model.Event{}, err
		}
		d.header, d.parsed = bytes.Clone(header), parsed
	}
	e := d.parsed
	id, err := readField(r.Key)
	if err != nil {
		return e, err
	}
	e.ID, e.Routing = string(id), string(routing)
	sparing, table, _ := strings.Cut(string(origin), " ")
	e.Origin = model.Origin{Table: table, Sparing: model.Sparing(sparing)}
	if e.Body, err = readField(r.Value); err != nil {
		return e, err
	}
	if e.Op == model.Put && e.Body == nil {
		return model.Event{}, errForeign
	}
	return e, nil
}

func readField(b kafkago.Bytes) ([]byte, error) {
	if b == nil || b.Len() == 0 {
		return nil, nil
	}
	return protocol.ReadAll(b)
}

// release returns a fetched record's buffers to kafka-go's pool.
func release(r *kafkago.Record) {
	for _, b := range [...]kafkago.Bytes{r.Key, r.Value} {
		if b != nil {
			_ = b.Close() // it only drops a reference
		}
	}
}

func parseHeader(header string) (model.Event, error) {
	rest, err := cutFormat(header, routedFormat)
	if err != nil {
		return model.Event{}, err
	}
	op, rest, _ := strings.Cut(rest, " ")
	number, index, _ := strings.Cut(rest, " ")
	version, err := strconv.ParseUint(number, 10, 63)
	e := model.Event{Op: model.Op(op), Index: index, Version: watermark.Version(version)}
	document := e.Op == model.Put || e.Op == model.Delete || e.Op == model.Fail
	if err == nil && (document && index != "" || e.Op == opMark && index == "") {
		return e, nil
	}
	return model.Event{}, errForeign
}

func cutFormat(text string, newest int) (rest string, err error) {
	first, rest, _ := strings.Cut(text, " ")
	switch n, err := strconv.Atoi(first); {
	case err != nil || n < format:
		return "", errForeign
	case n > newest:
		return "", &model.FatalError{Err: fmt.Errorf("it has format %d, and this release of Tidemark reads up to %d; upgrade this process", n, newest)}
	}
	return rest, nil
}

// position is how far a partition has been read. It is what a sink commits.
type position struct {
	// offset is that of the next record.
	offset int64
	// epoch is the newest one marked. Events of older ones are dropped.
	epoch watermark.Epoch
	// last is the version of the record before offset. Offsets alone cannot
	// tell a recreated topic from the one that was read.
	last watermark.Version
	// reach is an offset from which no sink has written, or zero if that is not
	// known. Only a commit has it.
	reach int64
}

func (p position) metadata() string {
	metadata := fmt.Sprintf("%d %d %d", format, p.epoch, p.last)
	if p.reach > 0 {
		metadata += fmt.Sprintf(" %d", p.reach)
	}
	return metadata
}

// parsePosition reads a commit. One that some tool made has no epoch, so it
// vouches for nothing.
func parsePosition(offset int64, metadata string) (position, error) {
	bare := position{offset: max(offset, 0)}
	rest, err := cutFormat(metadata, format)
	if model.NeedsOperator(err) {
		return bare, err
	}
	p := bare
	if n, _ := fmt.Sscanf(rest, "%d %d %d", &p.epoch, &p.last, &p.reach); n >= 2 { // reach is optional
		return p, nil
	}
	return bare, nil
}
