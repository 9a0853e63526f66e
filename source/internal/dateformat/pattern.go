package dateformat

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// pattern is a pattern of Java's DateTimeFormatter. Only its numeric fields and
// offsets are understood, since the others depend on a locale or lose the year.
type pattern struct {
	parts []part
	// accepts has a group for each part. It is nil if the pattern is malformed.
	accepts *regexp.Regexp
}

// meaning is what a part of a pattern stands for.
type meaning int

const (
	unknown meaning = iota
	fixed           // a literal, or the offset of UTC
	year
	month
	day
	dayOfYear
	hour
	minute
	second
	fraction
	meanings
)

var twoDigitFields = map[byte]meaning{'M': month, 'd': day, 'H': hour, 'm': minute, 's': second}

// utcOffsets is how each offset field writes UTC.
var utcOffsets = map[string]string{
	"X": "Z", "XX": "Z", "XXX": "Z", "XXXX": "Z", "XXXXX": "Z", "ZZZZZ": "Z", "VV": "Z", "z": "Z",
	"x": "+00", "xx": "+0000", "xxx": "+00:00", "Z": "+0000", "ZZ": "+0000", "ZZZ": "+0000",
}

type part struct {
	meaning meaning
	// width is the least number of digits. A fraction with none has as many as it needs.
	width int
	text  string
}

func isLetter(b byte) bool { return b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' }

var literalPattern = regexp.MustCompile(`^(?s:'(?:[^']|'')*'|.)`)

func parsePattern(text string, anyFraction bool) pattern {
	var p pattern
	accepts := "^"
	for text != "" {
		token := literalPattern.FindString(text)
		switch {
		case token == "[":
			accepts += "(?:"
		case token == "]":
			accepts += ")?"
		case isLetter(text[0]):
			token = text[:len(text)-len(strings.TrimLeft(text, token))]
			field, expression := fieldOf(token, anyFraction)
			p.parts, accepts = append(p.parts, field), accepts+"("+expression+")"
		default:
			literal := token
			if len(token) > 2 && token[0] == '\'' {
				literal = token[1 : len(token)-1]
			}
			literal = strings.ReplaceAll(literal, "''", "'")
			// What is written goes into a JSON string as it is.
			if strings.ContainsFunc(literal, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
				return pattern{}
			}
			p.parts, accepts = append(p.parts, part{meaning: fixed, text: literal}), accepts+"("+regexp.QuoteMeta(literal)+")"
		}
		text = text[len(token):]
	}
	// Java closes the optional sections that are left open.
	accepts += strings.Repeat(")?", max(0, strings.Count(accepts, "(?:")-strings.Count(accepts, ")?")))
	var err error
	if p.accepts, err = regexp.Compile(accepts + "$"); err != nil {
		return pattern{}
	}
	return p
}

// fieldOf returns what a run of one letter stands for, and a regular expression
// for the text that it accepts. As in Java, a field of no fixed width takes all
// the digits that it can.
func fieldOf(letters string, anyFraction bool) (part, string) {
	letter, width := letters[0], len(letters)
	exactly := fmt.Sprintf(`\d{%d}`, width)
	switch numeric := twoDigitFields[letter]; {
	case utcOffsets[letters] != "":
		return part{meaning: fixed, text: utcOffsets[letters]}, regexp.QuoteMeta(utcOffsets[letters])
	case (letter == 'y' || letter == 'u') && width == 4:
		return part{meaning: year, width: width}, exactly
	case (letter == 'y' || letter == 'u') && width == 1:
		return part{meaning: year, width: width}, `\d+`
	case numeric != unknown && width == 2:
		return part{meaning: numeric, width: width}, exactly
	case numeric != unknown && width == 1:
		return part{meaning: numeric, width: width}, `\d+`
	case letters == "DDD":
		return part{meaning: dayOfYear, width: width}, exactly
	case letters == "S" && anyFraction:
		return part{meaning: fraction}, `\d{1,9}`
	case letter == 'S' && width <= int(nanos):
		return part{meaning: fraction, width: width}, exactly
	case strings.ContainsRune("GEaBOvzZ", rune(letter)) || strings.ContainsRune("MLQqec", rune(letter)) && width > 2:
		return part{}, `\pL.*`
	case width == 2:
		return part{}, exactly
	default:
		return part{}, `\d+`
	}
}

// append writes every optional section, as Java does.
func (p pattern) append(dst []byte, instant time.Time, precision Precision) []byte {
	var values [meanings]int
	y, m, d := instant.Date()
	values[year], values[month], values[day], values[dayOfYear] = y, int(m), d, instant.YearDay()
	values[hour], values[minute], values[second] = instant.Clock()
	for _, part := range p.parts {
		switch part.meaning {
		case unknown, fixed:
			dst = append(dst, part.text...)
		case fraction:
			digits := Precision(part.width)
			if digits == 0 {
				digits = max(precision, millis)
			}
			dst = appendPadded(dst, int64(instant.Nanosecond())/int64(digits.unit()), int(digits))
		default:
			dst = appendPadded(dst, int64(values[part.meaning]), part.width)
		}
	}
	return dst
}

func appendPadded(dst []byte, value int64, width int) []byte {
	for limit := int64(10); width > 1; limit, width = 10*limit, width-1 {
		if value < limit {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendInt(dst, value, 10)
}

func (p pattern) read(text string) (time.Time, bool) {
	if p.accepts == nil {
		return time.Time{}, false
	}
	match := p.accepts.FindStringSubmatch(text)
	if match == nil {
		return time.Time{}, false
	}
	values := [meanings]int{year: 1970, month: 1, day: 1, dayOfYear: 1}
	var seen [meanings]bool
	for i, part := range p.parts {
		switch digits := match[i+1]; {
		case digits == "" || part.meaning == fixed:
			continue
		case part.meaning == unknown || seen[part.meaning]:
			return time.Time{}, true
		case part.meaning == fraction:
			values[fraction] = billionths(digits)
		default:
			values[part.meaning] = number(digits)
		}
		seen[part.meaning] = true
	}
	return time.Date(values[year], time.Month(values[month]), values[day]+values[dayOfYear]-1,
		values[hour], values[minute], values[second], values[fraction], time.UTC), true
}
