package schema

import (
	"slices"
	"strconv"
	"strings"
)

// maxPrefixDigits leaves room below a double's 15 exact digits, so that text which
// rounds to a number of this length starts as that number does, or as the one just below it.
const maxPrefixDigits = 13

// NeedsValues reports whether an index of the parent serves the join only once the own
// values are known. That is so where the parent's text holds numbers, which MySQL would convert row by row.
func (j Join) NeedsValues(parent *Table) bool {
	return slices.ContainsFunc(j, func(p Pair) bool { return p.textHoldsNumbers() && parent.inSomeIndex(p.Parents) })
}

func (p Pair) textHoldsNumbers() bool { return p.comparison() == asNumerals && p.Parents.Kind == Text }

func (t *Table) inSomeIndex(c *Column) bool {
	return slices.ContainsFunc(t.Indexes, func(index Index) bool { return slices.Contains(index.Columns, c) })
}

// startsAsOneOf returns a condition that an index can serve, and that holds for all text which MySQL's
// own = takes for one of the encoded numbers. It is TRUE unless they are all positive integers: any word equals zero.
func startsAsOneOf(column string, numbers []string) string {
	starts := append(strings.Fields("00 01 02 03 04 05 06 07 08 09 0. . +"), " ", "\t", "\n", "\v", "\f", "\r")
	var plain []string
	for _, encoded := range numbers {
		n, err := strconv.ParseInt(encoded, 10, 64)
		digits := strconv.FormatInt(n, 10)
		if err != nil || n <= 0 || len(digits) > maxPrefixDigits {
			return "TRUE"
		}
		// 70 is also '70th', '7e1', '7.0e1', '700e-1' and '69.99999999999999999'.
		significant, below := strings.TrimRight(digits, "0"), strconv.FormatInt(n*100-1, 10)[:len(digits)+1]
		plain, starts = append(plain, digits), append(starts, digits, below)
		for length := 1; length <= len(digits); length++ {
			starts = append(starts, digits[:length]+".", below[:length]+".")
			if length >= len(significant) && length < len(digits) {
				starts = append(starts, digits[:length]+"e", digits[:length]+"E")
			}
		}
	}
	if plain == nil {
		return "FALSE"
	}
	slices.Sort(starts)
	like := " OR " + column + " LIKE '"
	return "(" + column + " IN ('" + strings.Join(plain, "','") + "')" + like + strings.Join(slices.Compact(starts), "%'"+like) + "%')"
}
