package dateformat

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// epoch counts units since 1970, with a fraction where the value has one.
type epoch struct {
	unit Precision
	// contested is whether another format may read the text first.
	contested bool
}

func (e epoch) append(dst []byte, instant time.Time, _ Precision) []byte {
	seconds, rest := instant.Unix(), time.Duration(instant.Nanosecond())
	if seconds < 0 {
		dst, seconds = append(dst, '-'), -seconds
		if rest > 0 {
			seconds, rest = seconds-1, time.Second-rest
		}
	}
	unit := e.unit.unit()
	whole, fraction := seconds*int64(time.Second/unit)+int64(rest/unit), rest%unit
	width := 1
	if e.contested && whole >= 1e3 { // with four to eight digits it could be taken for a year or a date
		width = 9
	}
	dst = appendPadded(dst, whole, width)
	if fraction == 0 {
		return dst
	}
	digits := strconv.FormatInt(int64(unit+fraction), 10)[1:]
	return append(append(dst, '.'), strings.TrimRight(digits, "0")...)
}

var epochPattern = regexp.MustCompile(`^(-?)(\d+)(?:\.(\d*))?$`)

func (e epoch) read(text string) (time.Time, bool) {
	match := epochPattern.FindStringSubmatch(text)
	if match == nil {
		return time.Time{}, false
	}
	whole, err := strconv.ParseInt(match[2], 10, 64)
	if err != nil {
		return time.Time{}, true
	}
	unit := int64(e.unit.unit())
	perSecond := int64(time.Second) / unit
	seconds, rest := whole/perSecond, whole%perSecond*unit+int64(billionths(match[3]))/perSecond
	if match[1] == "-" {
		seconds, rest = -seconds, -rest
	}
	return time.Unix(seconds, rest), true
}

// billionths reads the digits after a decimal point.
func billionths(digits string) int { return number((digits + "000000000")[:nanos]) }

func number(digits string) (n int) {
	for _, digit := range digits {
		n = 10*n + int(digit-'0')
	}
	return n
}
