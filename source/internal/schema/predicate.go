package schema

import (
	"strconv"
	"strings"
)

// Of returns the key's columns in SQL, qualified by a table's quoted alias.
func (k Key) Of(alias string) []string {
	columns := make([]string, len(k))
	for i, c := range k {
		columns[i] = c.Of(alias)
	}
	return columns
}

// In returns the condition that operands, one for each column, equal one of
// the spelled keys.
func (k Key) In(operands, spelled []string) string {
	var list strings.Builder
	list.Grow(12 * len(spelled))
	for _, key := range spelled {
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

// Beyond returns the condition that a row comes after literals in the key's
// order, or before them if descending. It is spelled out with OR, because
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
