package render

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/dateformat"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/zone"
)

const (
	dateLength = len(time.DateOnly)
	timeLength = len(time.DateTime)
)

// FitDateFormat has a time written in a format that its mapping reads. It calls
// digits for the number of digits after the seconds, if that matters.
func (f *Field) FitDateFormat(m Mapping, key, path string, digits func() (int, error)) error {
	if f.kind() != model.FieldDate {
		return nil
	}
	dates := m.dates(cmp.Or(f.IndexType, "date"))
	if !slices.ContainsFunc(dates, func(d dateformat.Mapping) bool { return d.Format != dateformat.Default }) {
		return nil
	}
	precision := dateformat.Days
	if number, ok := f.form.(fromUnixTime); ok {
		precision = dateformat.Precision(number.digits)
	} else if f.Column.Kind != schema.Date {
		count, err := digits()
		if err != nil {
			return err
		}
		precision = dateformat.Precision(count)
	}
	writer, format, ok := dateformat.Choose(dates, precision)
	if !ok {
		return formatMistake(key, path, dates, precision)
	}
	f.writeTime = writer
	if writer != nil {
		f.Conversions += " as " + strconv.Quote(format)
	}
	return nil
}

func formatMistake(key, path string, dates []dateformat.Mapping, precision dateformat.Precision) error {
	formats := lists.Map(dates, func(d dateformat.Mapping) string { return strconv.Quote(d.Format) })
	holds, example := "a date", "yyyy-MM-dd"
	if precision >= 0 {
		holds, example = "a time to the second", example+" HH:mm:ss"
	}
	if precision > 0 {
		holds, example = "a time with a fraction of a second", example+"."+strings.Repeat("S", int(precision))
	}
	return model.Mistake(key, "%s holds %s, which Tidemark cannot write without loss in the format %s", path, holds, strings.Join(formats, " and also ")).
		Fix(`put "strict_date_optional_time||" before the format, use one such as %q, or compute a coarser value`, example)
}

// instant reads a date or a time to the second. It fails for a zero or impossible one.
func (f *Field) instant(value []byte) (_ time.Time, ok bool) {
	if number, ok := f.form.(fromUnixTime); ok {
		return number.instant(value)
	}
	if len(value) != dateLength && len(value) < timeLength {
		return time.Time{}, false
	}
	number := func(from, to int) int { return digitsOf(value[min(from, len(value)):min(to, len(value))]) }
	year, month, day := number(0, 4), time.Month(number(5, 7)), number(8, 10)
	if year == 0 || month == 0 || day == 0 || day > 28 && time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Day() != day {
		return time.Time{}, false
	}
	instant := time.Date(year, month, day, number(11, 13), number(14, 16), number(17, 19), 0, cmp.Or(f.location, time.UTC))
	if f.location != nil {
		return instant, true
	}
	offset, err := strconv.Atoi(string(value[bytes.LastIndexByte(value, ' ')+1:]))
	return instant.Add(-time.Duration(offset) * time.Second), err == nil
}

func digitsOf(digits []byte) (n int) {
	for _, digit := range digits {
		n = 10*n + int(digit-'0')
	}
	return n
}

func (f *Field) appendTime(dst, value []byte) []byte {
	instant, ok := f.instant(value)
	if !ok {
		return append(dst, "null"...)
	}
	if instant.After(zone.LastInstant) { // "never", west of Greenwich
		instant = zone.LastInstant
	}
	fraction := fractionOf(value)
	switch {
	case f.writeTime != nil:
		return f.writeTime(dst, instant.Add(durationOf(fraction)))
	case len(value) == dateLength:
		return append(append(append(dst, '"'), value...), '"')
	}
	dst = instant.UTC().AppendFormat(append(dst, '"'), time.RFC3339)
	return append(append(dst[:len(dst)-1], fraction...), 'Z', '"')
}

// fractionOf returns a time's fraction of a second with its point, or nothing.
func fractionOf(value []byte) []byte {
	fraction, _, _ := bytes.Cut(value[min(timeLength, len(value)):], []byte{' '})
	return fraction
}

func durationOf(fraction []byte) time.Duration {
	digits, unit := bytes.TrimPrefix(fraction, []byte{'.'}), time.Second
	for range digits {
		unit /= 10
	}
	return time.Duration(digitsOf(digits)) * unit
}
