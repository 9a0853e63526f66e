// Package plural writes counts for people to read.
package plural

import (
	"strconv"
	"strings"
)

// Of writes a count with its noun: "1 row", "1,200 rows", "2 indexes".
func Of[N int | int64](n N, noun string) string { return Grouped(int64(n)) + " " + Noun(n, noun) }

// Noun returns the form of a regular noun that goes with the count.
func Noun[N int | int64](n N, noun string) string {
	switch {
	case n == 1:
		return noun
	case strings.HasSuffix(noun, "x"), strings.HasSuffix(noun, "s"):
		return noun + "es"
	}
	return noun + "s"
}

// Grouped writes a count with commas: 1,234,567.
func Grouped(n int64) string {
	digits := strconv.FormatInt(max(n, 0), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
