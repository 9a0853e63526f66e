package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxDigits is the precision of the widest DECIMAL.
const maxDigits = 65

// numeral is text that holds a number. numberIn is its counterpart in SQL.
var numeral = regexp.MustCompile(`^ *([+-]?)(\d*)(?:\.(\d*))? *$`)

// Numeric reports whether the column holds exact numbers.
func (c *Column) Numeric() bool {
	return c.Kind == Integer || c.Kind == Decimal || c.Kind == Bit || c.Kind == Year
}

// scale is the number of digits after a DECIMAL's point.
func (c *Column) scale() int {
	_, rest, _ := strings.Cut(c.Type, ",")
	digits, _, _ := strings.Cut(rest, ")")
	if scale, err := strconv.Atoi(digits); err == nil && c.Kind == Decimal {
		return scale
	}
	return 0
}

// numberIn returns SQL for the number that text holds, which is NULL unless it
// fits the scale without rounding. Left to itself, MySQL would compare doubles,
// and read 'abc' as 0.
func numberIn(text string, scale int) string {
	text = "CONVERT(" + text + " USING utf8mb4) COLLATE utf8mb4_bin"
	pattern := fmt.Sprintf(`^ *+[+-]?(?=[.]?[0-9])0*+[0-9]{0,%d}+([.][0-9]{0,%d}+0*+)? *+\\z`, maxDigits-scale, scale)
	return fmt.Sprintf("IF(%[1]s REGEXP '%s', CAST(%[1]s AS DECIMAL(%[3]d, %d)), NULL)", text, pattern, maxDigits, scale)
}

// numberOf returns the shortest literal for the number that an encoded value
// stands for, or "" if there is none at that scale. An ENUM stands for its position.
func (c *Column) numberOf(encoded string, scale int) string {
	if c.Kind == Enum {
		return c.literal(encoded)
	}
	match := numeral.FindStringSubmatch(encoded)
	if match == nil || match[2]+match[3] == "" {
		return ""
	}
	whole, fraction := strings.TrimLeft(match[2], "0"), strings.TrimRight(match[3], "0")
	switch {
	case len(fraction) > scale || len(whole) > maxDigits-scale:
		return ""
	case whole == "" && fraction == "":
		return "0"
	case whole == "":
		whole = "0"
	}
	return strings.TrimSuffix(strings.TrimPrefix(match[1], "+")+whole+"."+fraction, ".")
}

// holdsOneOf returns the condition that a text column holds one of the numbers.
// If indexed, it also lists how such text can start, which an index can serve.
func holdsOneOf(column string, numbers []string, scale int, indexed bool) string {
	if len(numbers) == 0 {
		return "FALSE"
	}
	exact := numberIn(column, scale) + " IN (" + strings.Join(numbers, ",") + ")"
	if !indexed {
		return exact
	}
	var wholes []string
	for _, number := range numbers {
		whole, _, _ := strings.Cut(number, ".")
		wholes = append(wholes, whole)
	}
	slices.Sort(wholes)
	wholes = slices.Compact(wholes)
	starts := []string{"00", "01", "02", "03", "04", "05", "06", "07", "08", "09", " ", "+", ".", "-0", "-."}
	for _, whole := range wholes {
		starts = append(starts, whole+".", whole+" ")
	}
	like := " OR " + column + " LIKE '"
	return exact + " AND (" + column + " IN ('" + strings.Join(wholes, "','") + "')" + like + strings.Join(starts, "%'"+like) + "%')"
}
