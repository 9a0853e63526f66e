package schema

import (
	"slices"
	"strconv"
	"strings"
)

// MySQL's own text for a value, as CONCAT takes it, is not always the value's encoding in a key.

// PrintsOtherwise reports whether the column has values whose text differs from their encoding.
func (c *Column) PrintsOtherwise() bool {
	return c.width() > 0 || c.Kind == Set || c.Kind == Bit || c.Kind == Float || c.Kind == Double
}

// ReadsBack reports whether FromPrinted finds each value from its text. A FLOAT is printed with
// too few digits, a BIT as raw bytes, and the catalog shows "?" for some characters of a label.
func (c *Column) ReadsBack() bool {
	if c.Kind == Set {
		return !strings.Contains(c.Type, "?") && !slices.Contains(parseLabels(c.Type), "")
	}
	return c.Kind != Bit && c.Kind != Float && c.Kind != Double
}

// width is the length up to which MySQL puts zeros before the column's numbers, or 0.
func (c *Column) width() int {
	if c.Kind == Year {
		return len("0000")
	}
	if !c.Numeric() || !strings.HasSuffix(c.Type, " zerofill") {
		return 0
	}
	_, size, _ := strings.Cut(c.Type, "(")
	digits := int(number(size[:max(0, strings.IndexAny(size, ",)"))]))
	if c.scale() > 0 {
		return digits + len(".")
	}
	return digits
}

// Printed returns MySQL's text for an encoded value.
func (c *Column) Printed(encoded string) string {
	if c.Kind != Set {
		return strings.Repeat("0", max(0, c.width()-len(encoded))) + encoded
	}
	members, _ := strconv.ParseUint(encoded, 10, 64) // what is no number has no members
	var labels []string
	for i, label := range parseLabels(c.Type) {
		if members>>i&1 == 1 {
			labels = append(labels, label)
		}
	}
	return strings.Join(labels, ",")
}

// FromPrinted is the reverse of Printed, for text that Printed can return.
func (c *Column) FromPrinted(text string) string {
	if c.Kind != Set {
		for len(text) > 1 && text[0] == '0' && text[1] != '.' {
			text = text[1:]
		}
		return text
	}
	var members uint64
	given := strings.Split(text, ",")
	for i, label := range parseLabels(c.Type) {
		if slices.Contains(given, label) {
			members |= 1 << i
		}
	}
	return strconv.FormatUint(members, 10)
}
