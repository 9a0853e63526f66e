package plan

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/dateformat"
	"github.com/tidemark/tidemark/source/internal/schema"
)

const (
	dateLength = len(time.DateOnly)
	timeLength = len(time.DateTime)
)

var lastInstant = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)

// bindDateFormat has a time written in a format that its mapping reads.
func (p *Plan) bindDateFormat(ctx context.Context, s *step, f *field, m mapping) error {
	dates := m.dates(cmp.Or(f.indexType, "date"))
	if !slices.ContainsFunc(dates, func(d dateformat.Mapping) bool { return d.Format != dateformat.Default }) {
		return nil
	}
	precision, err := p.precisionOf(ctx, s, f)
	if err != nil {
		return err
	}
	writer, format, ok := dateformat.Choose(dates, precision)
	if !ok {
		return formatMistake(p.root.key+".mappings", strings.Join(append(slices.Clone(s.fieldPath), f.name), "."), dates, precision)
	}
	if f.writeTime = writer; writer != nil {
		f.conversions += " as " + strconv.Quote(format)
	}
	return nil
}

func (p *Plan) precisionOf(ctx context.Context, s *step, f *field) (dateformat.Precision, error) {
	if f.column.Kind == schema.Date {
		return dateformat.Days, nil
	}
	// The stand-in takes on the value's digits, which an expression's type does not name.
	row, err := p.Server.Row(ctx, "SELECT COALESCE((SELECT "+f.value+" FROM "+s.from()+" WHERE FALSE), TIMESTAMP'2000-01-01 00:00:00')")
	if err != nil {
		return 0, blame(s.key, err)
	}
	_, fraction, _ := strings.Cut(row[0], ".")
	return dateformat.Precision(len(fraction)), nil
}

func formatMistake(key, path string, dates []dateformat.Mapping, precision dateformat.Precision) error {
	var formats []string
	for _, d := range dates {
		formats = append(formats, strconv.Quote(d.Format))
	}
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
func (f *field) instant(value []byte) (_ time.Time, ok bool) {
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

func (f *field) appendTime(dst, value []byte) []byte {
	instant, ok := f.instant(value)
	if !ok {
		return append(dst, "null"...)
	}
	if instant.After(lastInstant) { // "never", west of Greenwich
		instant = lastInstant
	}
	// The fraction is empty, or starts with its point.
	fraction, _, _ := bytes.Cut(value[min(timeLength, len(value)):], []byte{' '})
	switch {
	case f.writeTime != nil:
		return f.writeTime(dst, instant.Add(durationOf(fraction)))
	case len(value) == dateLength:
		return append(append(append(dst, '"'), value...), '"')
	}
	dst = instant.UTC().AppendFormat(append(dst, '"'), time.RFC3339)
	return append(append(dst[:len(dst)-1], fraction...), 'Z', '"')
}

func durationOf(fraction []byte) time.Duration {
	digits, unit := bytes.TrimPrefix(fraction, []byte{'.'}), time.Second
	for range digits {
		unit /= 10
	}
	return time.Duration(digitsOf(digits)) * unit
}
