package kafka

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"testing"

	"github.com/segmentio/kafka-go/protocol"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

func encodeBatch(tb testing.TB, wire *bytes.Buffer, events []model.Event) {
	wire.Reset()
	set := protocol.RecordSet{Version: 2, Attributes: protocol.Snappy, Records: &encoder{events: events}}
	if _, err := set.WriteTo(wire); err != nil {
		tb.Fatal(err)
	}
}

func decodeBatch(tb testing.TB, wire []byte, events []model.Event) []model.Event {
	var set protocol.RecordSet
	if _, err := set.ReadFrom(bufio.NewReader(bytes.NewReader(wire))); err != nil {
		tb.Fatal(err)
	}
	var d decoder
	for {
		record, err := set.Records.ReadRecord()
		if errors.Is(err, io.EOF) {
			return events
		}
		if err != nil {
			tb.Fatal(err)
		}
		e, err := d.decode(record)
		if err != nil {
			tb.Fatal(err)
		}
		release(record)
		events = append(events, e)
	}
}

func TestRecordsRoundTrip(t *testing.T) {
	events := []model.Event{
		markOf(3, "it was short"),
		{Op: model.Put, Index: "a-000001", ID: "", Version: 8, Body: []byte(`{}`)},
		{Op: model.Put, Index: "a-000001", ID: "日本 \x00:1", Version: 8, Body: bytes.Repeat([]byte("\xff"), 200_000)},
		{Op: model.Put, Index: "b-000001", ID: "1", Version: 8, Body: []byte(`{"a": 1}`)},
		{Op: model.Put, Index: "b-000001", ID: "4", Version: 8, Body: []byte(`{}`), Routing: "a long é\n"},
		{Op: model.Put, Index: "b-000001", ID: "5", Version: 8, Body: []byte(`{}`), Routing: "b"},
		{Op: model.Put, Index: "b-000001", ID: "6", Version: 8, Body: []byte(`{}`)},
		{Op: model.Put, Index: "b-000001", ID: "7", Version: 8, Body: []byte(`{}`), Routing: "c", Origin: model.Origin{Table: "a b.c", Sparing: model.SpareAny}},
		{Op: model.Delete, Index: "b-000001", ID: "8", Version: 8, Origin: model.Origin{Sparing: model.SpareRecent}},
		{Op: model.Delete, Index: "b-000001", ID: "2", Version: 8},
		{Op: model.Delete, Index: "b-000001", ID: "2", Version: watermark.MaxEpoch.First()},
		{Op: model.Fail, Index: "b-000001", ID: "3", Version: 16, Body: []byte("a reason")},
	}
	var wire bytes.Buffer
	encodeBatch(t, &wire, events)
	if got := decodeBatch(t, wire.Bytes(), nil); !reflect.DeepEqual(got, events) {
		t.Errorf("got %.40v, want %.40v", got, events)
	}
}

// Stored records outlive a release, so these strings must never change.
func TestFormatIsFixed(t *testing.T) {
	for want, e := range map[string]model.Event{
		"1 put 268435464 items-000001":    {Op: model.Put, Index: "items-000001", Version: 268435464},
		"1 delete 268435464 items-000001": {Op: model.Delete, Index: "items-000001", Version: 268435464},
		"1 fail 268435464 items-000001":   {Op: model.Fail, Index: "items-000001", Version: 268435464},
		"2 put 268435464 items-000001":    {Op: model.Put, Index: "items-000001", Version: 268435464, Routing: "a"},
		"1 mark 268435456":                markOf(1, ""),
	} {
		if got := string(appendHeader(nil, &e)); got != want {
			t.Errorf("got header %q, want %q", got, want)
		}
	}
	at := position{offset: 5, epoch: 1, last: 268435464}
	if got, err := parsePosition(5, "1 1 268435464"); err != nil || got != at || at.metadata() != "1 1 268435464" {
		t.Errorf("read %+v (%v) and wrote %q", got, err, at.metadata())
	}
}

func TestUnreadableHeadersAndCommits(t *testing.T) {
	for _, header := range []string{"", "x", "0 put 8 a", "1", "1 put", "1 put 8", "1 put -8 a", "1 put 9223372036854775808 a", "1 poke 8 a", "1 mark 8 a"} {
		if _, err := parseHeader(header); !errors.Is(err, errForeign) {
			t.Errorf("header %q: %v, want it called foreign", header, err)
		}
	}
	for _, metadata := range []string{"", "reset by a tool", "1 7", "1 7 x"} {
		if got, err := parsePosition(9, metadata); err != nil || got != (position{offset: 9}) {
			t.Errorf("metadata %q: %+v, %v; want only the offset", metadata, got, err)
		}
	}
	if _, err := parsePosition(9, "2 anything"); !model.IsError[*model.FatalError](err) {
		t.Errorf("a newer commit: %v, want a FatalError", err)
	}
}

func FuzzHeader(f *testing.F) {
	for _, seed := range []string{"1 put 8 a-000001", "1 mark 0", "3 x", "1 delete 08 a b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, header string) {
		e, err := parseHeader(header)
		if err != nil {
			if !errors.Is(err, errForeign) && !model.IsError[*model.FatalError](err) {
				t.Fatalf("an error of no known kind: %v", err)
			}
			return
		}
		if again, err := parseHeader(string(appendHeader(nil, &e))); err != nil || !reflect.DeepEqual(again, e) {
			t.Fatalf("%+v came back as %+v, %v", e, again, err)
		}
	})
}

// BenchmarkRecords includes kafka-go's framing, checksum and compression.
func BenchmarkRecords(b *testing.B) {
	events := make([]model.Event, 500)
	for i := range events {
		body := fmt.Appendf(nil, `{"id":%d,"description":"`, i)
		for word := i; len(body) < 440; word = word*31%997 + 1 {
			body = fmt.Appendf(body, "word%d ", word)
		}
		events[i] = model.Event{Op: model.Put, Index: "products-000001", ID: strconv.Itoa(i), Version: 1 << 57, Body: append(body, `"}`...)}
	}
	var wire bytes.Buffer
	encodeBatch(b, &wire, events)
	decoded := make([]model.Event, 0, len(events))
	run := func(name string, batch func(*testing.B)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				batch(b)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(events)), "ns/event")
		})
	}
	run("encode", func(b *testing.B) { encodeBatch(b, &wire, events) })
	run("decode", func(b *testing.B) { decodeBatch(b, wire.Bytes(), decoded) })
}
