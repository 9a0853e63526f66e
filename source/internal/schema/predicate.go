package schema

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
)

// Of returns the key's columns in SQL, qualified by a table's quoted alias.
func (k Key) Of(alias string) []string {
	return lists.Map(k, func(c *Column) string { return c.Of(alias) })
}

// In returns the condition that operands, one for each column, equal one of
// the encoded keys.
func (k Key) In(operands, encoded []string) string {
	var list strings.Builder
	list.Grow(12 * len(encoded))
	for _, key := range encoded {
		if len(k) == 1 {
			if literal := k[0].literal(key); literal != "" {
				list.WriteByte(',')
				list.WriteString(literal)
			}
			continue
		}
		for i, literal := range k.Literals(key) {
			if i == 0 {
				list.WriteString(" OR ")
			} else {
				list.WriteString(" AND ")
			}
			list.WriteString(operands[i] + " = " + literal)
		}
	}
	switch {
	case list.Len() == 0:
		return "FALSE"
	case len(k) == 1:
		return operands[0] + " IN (" + list.String()[1:] + ")"
	default:
		return "(" + list.String()[len(" OR "):] + ")"
	}
}

// Between returns the condition that a row is one of two encoded keys, or lies between them in the key's order.
func (k Key) Between(alias, first, last string) string {
	from, through := k.Literals(first), k.Literals(last)
	switch {
	case from == nil || through == nil:
		return "FALSE"
	case len(k) == 1 && k[0].Kind != Enum:
		return k[0].Of(alias) + " BETWEEN " + from[0] + " AND " + through[0]
	}
	return "(" + k.Beyond(alias, from, false) + " OR " + k.In(k.Of(alias), []string{first}) + ") AND (" +
		k.Beyond(alias, through, true) + " OR " + k.In(k.Of(alias), []string{last}) + ")"
}

// minDenseKeys is the fewest keys for which a range is worth the rows between them.
const minDenseKeys = 64

// InDense is In for distinct keys of an integer column. Where they are close together it has MySQL read their span
// once, which costs less than a seek for each. Only a unique column may have gaps: one value of another can have any number of rows.
func (k Key) InDense(operands, encoded []string, unique bool) string {
	if len(k) > 1 || len(encoded) < minDenseKeys {
		return k.In(operands, encoded)
	}
	lowest, highest := int64(math.MaxInt64), int64(math.MinInt64)
	for _, key := range encoded {
		n, err := strconv.ParseInt(key, 10, 64)
		if err != nil {
			return k.In(operands, encoded)
		}
		lowest, highest = min(lowest, n), max(highest, n)
	}
	longestSpan := uint64(len(encoded))
	if unique {
		longestSpan *= 2
	}
	if uint64(highest-lowest) >= longestSpan {
		return k.In(operands, encoded)
	}
	span := fmt.Sprintf("%s BETWEEN %d AND %d", operands[0], lowest, highest)
	if isRun(encoded, lowest) {
		return span
	}
	// The sum hides the list from the index.
	return span + " AND " + k.In([]string{operands[0] + " + 0"}, encoded)
}

// isRun reports whether the keys are just the numbers from lowest upwards, in order and as MySQL spells them.
func isRun(encoded []string, lowest int64) bool {
	var spelled []byte
	for i, key := range encoded {
		spelled = strconv.AppendInt(spelled[:0], lowest+int64(i), 10)
		if key != string(spelled) {
			return false
		}
	}
	return true
}

// Beyond returns the condition that a row comes after literals in the key's
// order, or before them if descending. It is written out with OR, because
// MySQL serves (a, b) > (x, y) by reading the index from its start.
func (k Key) Beyond(alias string, literals []string, descending bool) string {
	column := k[0].Of(alias)
	beyond := k[0].beyond(column, literals[0], descending)
	if len(k) == 1 {
		return beyond
	}
	return "(" + beyond + " OR (" + column + " = " + literals[0] + " AND " + k[1:].Beyond(alias, literals[1:], descending) + "))"
}

func (c *Column) beyond(column, literal string, descending bool) string {
	if c.Kind != Enum {
		if descending {
			return column + " < " + literal
		}
		return column + " > " + literal
	}
	// An index on an ENUM serves only equality.
	at, _ := strconv.Atoi(literal) // made by Column.literal
	var indexes []string
	for index := range len(c.Labels) + 1 {
		if descending && index < at || !descending && index > at {
			indexes = append(indexes, strconv.Itoa(index))
		}
	}
	if len(indexes) == 0 {
		return "FALSE"
	}
	return column + " IN (" + strings.Join(indexes, ",") + ")"
}

// Order returns the key as a list for ORDER BY.
func (k Key) Order(alias string, descending bool) string {
	if descending {
		return strings.Join(k.Of(alias), " DESC, ") + " DESC"
	}
	return strings.Join(k.Of(alias), ", ")
}
