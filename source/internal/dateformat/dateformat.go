// Package dateformat writes instants so that a field mapped with a date format
// of the search engine reads them back.
package dateformat

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Default is the format of a date field that names none.
const Default = "strict_date_optional_time||epoch_millis"

// Precision is how finely a column tells time: Days, or the digits of a second's fraction.
type Precision int

// Days is the precision of a DATE.
const Days Precision = -1

const (
	millis Precision = 3
	nanos  Precision = 9
)

func (p Precision) unit() time.Duration {
	if p == Days {
		return 24 * time.Hour
	}
	unit := time.Second
	for range p {
		unit /= 10
	}
	return unit
}

// Mapping is a date field, or a multi-field, that is given the value.
type Mapping struct {
	// Format may list several, separated by "||".
	Format string
	// Nanos is whether the type is date_nanos. A date keeps only milliseconds.
	Nanos bool
}

// Writer appends an instant as JSON.
type Writer func(dst []byte, instant time.Time) []byte

// format is one of a list's alternatives.
type format interface {
	// append writes an instant as text.
	append(dst []byte, instant time.Time, precision Precision) []byte
	// read reports whether the engine may take text to be in this format, and
	// the instant that it then reads. That is the zero time if it is not known.
	read(text string) (instant time.Time, accepted bool)
}

// samples differ in every part, and in the length and sign of their epoch times.
var samples = []time.Time{
	time.Date(2024, time.November, 23, 17, 38, 49, 123456789, time.UTC),
	time.Date(2001, time.February, 3, 4, 5, 6, 7008009, time.UTC),
	time.Date(1970, time.January, 1, 0, 0, 1, 0, time.UTC),
	time.Date(1965, time.March, 1, 0, 0, 0, 987654321, time.UTC),
	time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
}

// Choose returns the first of the mappings' formats that they all read as the
// right instant, and that format's name. The writer is nil if they all read
// ISO 8601 in UTC. If no format serves, ok is false.
func Choose(mappings []Mapping, precision Precision) (_ Writer, name string, ok bool) {
	if readBack(mappings, iso8601(precision), precision) {
		return nil, "", true
	}
	for _, m := range mappings {
		for _, name := range m.alternatives() {
			f := parse(name)
			if e, ok := f.(epoch); ok {
				e.contested = slices.ContainsFunc(mappings, func(m Mapping) bool { return m.Format != name })
				f = e
			}
			if readBack(mappings, f, precision) {
				return writerOf(f, precision), name, true
			}
		}
	}
	return nil, "", false
}

func (m Mapping) alternatives() []string {
	// A leading 8 once chose Java's patterns over Joda's, and is still allowed.
	return strings.Split(strings.TrimPrefix(m.Format, "8"), "||")
}

func readBack(mappings []Mapping, f format, precision Precision) bool {
	for _, sample := range samples {
		sample = sample.Truncate(precision.unit())
		text := string(f.append(nil, sample, precision))
		if slices.ContainsFunc(mappings, func(m Mapping) bool { return !m.readsAs(text, sample) }) {
			return false
		}
	}
	return true
}

// readsAs follows the engine, which takes the first alternative that accepts the text.
func (m Mapping) readsAs(text string, want time.Time) bool {
	kept := millis
	if m.Nanos {
		kept = nanos
	}
	for _, name := range m.alternatives() {
		if got, accepted := parse(name).read(text); accepted {
			return got.Truncate(kept.unit()).Equal(want.Truncate(kept.unit()))
		}
	}
	return false
}

func writerOf(f format, precision Precision) Writer {
	_, numeric := f.(epoch)
	return func(dst []byte, instant time.Time) []byte {
		start := len(dst)
		dst = f.append(dst, instant.UTC(), precision)
		// Many readers of JSON would round a fraction, and JSON allows no leading zero.
		if text := dst[start:]; numeric && !slices.Contains(text, '.') && json.Valid(text) {
			return dst
		}
		return append(slices.Insert(dst, start, '"'), '"')
	}
}
