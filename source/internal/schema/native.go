package schema

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// A statement's own = means whatever MySQL makes of it. A native pair matches at least
// all that it can match, under any plan.

// NativePair returns the pair for a statement's equality, and false if there is none that is sure to be as wide.
func NativePair(own, parents *Column) (Pair, bool) {
	p := Pair{Own: own, Parents: parents, native: true}
	number := func(c *Column) bool { return c.Kind == Integer || c.Kind == Decimal }
	text := func(c *Column) bool { return c.Kind == Text || c.Kind == Enum }
	switch {
	case own.Zoned() || parents.Zoned() || (Key{own, parents}).UnsupportedColumn() != nil:
		return p, false
	case number(own) && number(parents), number(own) && parents.Kind == Text, own.Kind == Text && number(parents):
		return p, true
	case text(own) && text(parents) && own.Collation == parents.Collation:
		return p, true
	case own.Kind == Text && parents.Kind == Text:
		p.inParents = prevails(parents, own)
		return p, p.inParents != prevails(own, parents)
	case own.Kind == Binary && parents.Kind == Binary, own.UUID() && parents.UUID():
		return p, true
	}
	exact := own.Kind == Year || own.Kind == Date || own.Kind == Time || own.TellsTime()
	return p, exact && own.Type == parents.Type
}

// prevails reports whether MySQL compares two columns in the collation of the first.
func prevails(c, other *Column) bool {
	if c.Charset == other.Charset {
		return strings.HasSuffix(c.Collation, "_bin") && !strings.HasSuffix(other.Collation, "_bin")
	}
	narrow := other.Charset == "latin1" || other.Charset == "ascii" || other.Charset == "gbk"
	return c.Unicode() && narrow || c.Charset == "utf8mb4" && other.Unicode()
}

// TellsNoMoreApart reports whether values that are equal in the own column's collation match the same parents.
func (p Pair) TellsNoMoreApart() bool {
	return p.Own.Kind != Text && p.Own.Kind != Enum || p.comparison() == asText && !p.inParents
}

// doubleSlack is more than the share by which two numbers can differ that are equal as doubles.
const doubleSlack = 1e-15

// nativeEqual is Equal for a native pair. Text meets a number as a double.
func (p Pair) nativeEqual(own, parents string) string {
	switch comparison := p.comparison(); {
	case comparison == asNumerals && p.Own.Kind == Text:
		own, slack := "("+own+" + 0e0)", " * "+strconv.FormatFloat(doubleSlack, 'e', -1, 64)
		return parents + " BETWEEN " + own + " - ABS" + own + slack + " AND " + own + " + ABS" + own + slack
	case comparison == asNumerals:
		return own + " + 0e0 = " + parents + " + 0e0"
	case comparison == asText && MixCollations(p.Own, p.Parents):
		return EqualAsSpelled(own, parents)
	case comparison == asText:
		return p.Own.asText(own) + " = " + p.Parents.asText(parents)
	}
	return own + " = " + parents
}

// MixCollations reports whether MySQL compares one of two columns in the other's collation, without converting it.
// To look that one's value up in an index, it may take any column that an equality ties it to, which can have 'É' for 'é'.
func MixCollations(a, b *Column) bool {
	if a.Kind == Text && b.Kind == Text {
		return a.Charset == b.Charset && a.Collation != b.Collation
	}
	return a.Kind == Text && b.Kind == Binary || a.Kind == Binary && b.Kind == Text
}

// AsSpelled returns a column's text as an expression, in whose place MySQL puts no other column.
func AsSpelled(column string) string { return "CONCAT(" + column + ")" }

// EqualAsSpelled returns the equality of two columns that mix collations. Each stays bare once, for its index.
func EqualAsSpelled(x, y string) string {
	return "(" + x + " = " + AsSpelled(y) + " AND " + AsSpelled(x) + " = " + y + ")"
}

// NullSafeEqualAsSpelled is EqualAsSpelled for <=>.
func NullSafeEqualAsSpelled(x, y string) string {
	return "(" + x + " <=> " + AsSpelled(y) + " AND " + AsSpelled(x) + " <=> " + y + ")"
}

var leadingNumber = regexp.MustCompile(`^\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)`)

// asDouble reads text as MySQL does: as far as it is a number, and else as zero.
func asDouble(text string) float64 {
	match := leadingNumber.FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	value, _ := strconv.ParseFloat(match[1], 64) // one out of range is infinite
	return max(-1e300, min(value, 1e300))
}

// nativeNumerals is parentsIn for a native pair of text and a number.
func (p Pair) nativeNumerals(operand string, values []string) string {
	literal := func(value float64) string { return strconv.FormatFloat(value, 'e', -1, 64) }
	var listed []string
	ranges := []string{"FALSE"}
	for _, text := range values {
		switch value := asDouble(text); {
		case p.Parents.Kind == Text:
			listed = append(listed, literal(value))
		case p.Parents.Kind == Integer && math.Abs(value) < 1/doubleSlack:
			listed = append(listed, strconv.FormatFloat(math.Round(value), 'f', 0, 64))
		default:
			slack := math.Abs(value) * doubleSlack
			ranges = append(ranges, operand+" BETWEEN "+literal(value-slack)+" AND "+literal(value+slack))
		}
	}
	if listed != nil {
		ranges[0] = operand + " IN (" + strings.Join(listed, ",") + ")"
	}
	return "(" + strings.Join(ranges, " OR ") + ")"
}
