package schema

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
)

// Pair is two columns that a join equates. It gives the join one meaning. A bare
// = has several, since MySQL converts a value one way to look it up in an index,
// another way if it is constant, and a third to compare it with a row.
type Pair struct {
	Own, Parents *Column
	// native is set by NativePair, and inParents where that compares in the parent's collation.
	native, inParents bool
}

// comparison is how a pair's values are compared.
type comparison int

const (
	// asStored is for types between which MySQL converts nothing away.
	asStored comparison = iota
	asNumbers
	// asNumerals compares a number with the number that text holds.
	asNumerals
	// asText compares in the own column's collation.
	asText
	// asTimes is for dates or times of unlike precision.
	asTimes
)

func (p Pair) comparison() comparison {
	a, b := p.Own, p.Parents
	switch {
	case a.Numeric() && b.Kind == Text || a.Kind == Text && b.Numeric():
		return asNumerals
	case a.Kind == Integer && b.Kind == Integer:
		return asStored
	case a.Numeric() || b.Numeric():
		return asNumbers
	case a.Kind == Text || a.Kind == Enum:
		return asText
	case a.Kind != Binary && (a.Kind != b.Kind || a.Type != b.Type):
		return asTimes
	default:
		return asStored
	}
}

// Equal returns the condition that the columns, by their names in SQL, are equal.
// Its first part lets MySQL use an index, and any others make it exact.
func (p Pair) Equal(own, parents string) string {
	if p.native {
		return p.nativeEqual(own, parents)
	}
	switch p.comparison() {
	case asNumerals:
		if p.Own.Kind == Text {
			return p.Parents.equalsNumber(parents, numberIn(own, p.Parents.scale()))
		}
		return p.Own.equalsNumber(own, numberIn(parents, p.Own.scale()))
	case asNumbers:
		own, parents = p.Own.asNumber(own), p.Parents.asNumber(parents)
		return own + " = " + parents + " AND " + own + " + 0.0 = " + parents + " + 0.0"
	case asText:
		return p.equalText(p.Own.asText(own), p.Parents.asText(parents))
	case asTimes:
		return own + " = " + parents + " AND " + p.Own.asDigits(own) + " = " + p.Parents.asDigits(parents)
	default:
		return own + " = " + parents
	}
}

func (c *Column) asNumber(column string) string {
	if c.Kind == Enum {
		return "CAST(" + column + " AS UNSIGNED)"
	}
	return column
}

// asText keeps MySQL from an index on an ENUM that has the empty label. The error
// value equals that label, and the index would find only one of the two.
func (c *Column) asText(column string) string {
	if slices.Contains(c.Labels, "") {
		return "CONCAT(" + column + ")"
	}
	return column
}

// asDigits returns a date or time as a number, which MySQL does not round.
func (c *Column) asDigits(column string) string {
	digits := "CAST(" + column + " AS DECIMAL(20, 6))"
	if c.Kind == Date {
		return digits + " * 1000000"
	}
	return digits
}

func (c *Column) equalsNumber(column, number string) string {
	if c.Kind == Integer || c.Kind == Decimal {
		return column + " = " + number
	}
	return column + " + 0.0 = " + number
}

func (p Pair) equalText(own, parents string) string {
	collated := p.collated(parents)
	condition := own + " = " + collated
	if p.Own.BaseType != p.Parents.BaseType || p.Own.Kind == Enum {
		condition += " AND STRCMP(" + own + ", " + collated + ") = 0"
	}
	if p.losesCharacters() {
		condition += " AND HEX(CONVERT(" + collated + " USING utf8mb4)) = HEX(CONVERT(" + parents + " USING utf8mb4))"
	}
	return condition
}

// collated converts the parent's text so that it compares as the own column does.
func (p Pair) collated(parents string) string {
	if p.Own.Collation == p.Parents.Collation {
		return parents
	}
	return p.Own.Collated(parents)
}

// losesCharacters is whether converting the parent's text can turn some of it into '?'.
func (p Pair) losesCharacters() bool {
	whole := func(c *Column) bool {
		return slices.Contains([]string{"utf8mb4", "utf16", "utf16le", "utf32", "gb18030"}, c.Charset)
	}
	switch own, parents := p.Own, p.Parents; {
	case own.Charset == parents.Charset || parents.Charset == "ascii" || whole(own) || own.bytewise():
		return false
	case own.Unicode() || own.Charset == "ucs2":
		return whole(parents)
	default:
		return true
	}
}

// Distinguishes reports whether values that differ in the own column's unique
// index never equal one value of the parent's. '7' and '007' both equal 7.
func (p Pair) Distinguishes() bool {
	switch p.comparison() {
	case asNumerals:
		return p.Own.Kind != Text
	case asText:
		return !slices.Contains(p.Own.Labels, "")
	default:
		return true
	}
}

// Inexact reports whether a bare = can join other rows than Equal does, or miss a change.
func (p Pair) Inexact() bool {
	switch p.comparison() {
	case asNumerals:
		return true
	case asNumbers:
		return p.Own.Kind != p.Parents.Kind || p.Own.scale() != p.Parents.scale()
	case asText:
		return p.Own.Kind == Enum || p.Own.BaseType != p.Parents.BaseType || p.losesCharacters()
	case asTimes:
		return p.Own.Kind == Date || p.Parents.Kind == Date ||
			strings.TrimPrefix(p.Own.Type, p.Own.BaseType) != strings.TrimPrefix(p.Parents.Type, p.Parents.BaseType)
	default:
		return false
	}
}

// Join is the pairs that must all be equal.
type Join []Pair

// On returns the join's condition, given the names of its columns in SQL.
func (j Join) On(own, parents []string) string {
	conditions := make([]string, len(j))
	for i, pair := range j {
		conditions[i] = pair.Equal(own[i], parents[i])
	}
	return strings.Join(conditions, " AND ")
}

// ParentsOf returns a condition on the parent table that holds for every row
// that joins one of the encoded own values, and for few others.
func (j Join) ParentsOf(parent *Table, alias string, encoded []string) string {
	var conditions []string
	tuples := tuplesOf(encoded, len(j))
	// Text that holds numbers is costly to test, so that is not done once for each tuple.
	var listed []int
	for i, pair := range j {
		if pair.textHoldsNumbers() && !pair.native {
			conditions = append(conditions, pair.Parents.holdsNumberOf(parent, alias, pair.Own, column(tuples, i)))
		} else {
			listed = append(listed, i)
		}
	}
	switch len(listed) {
	case 0:
	case 1:
		conditions = append(conditions, j[listed[0]].parentsIn(alias, column(tuples, listed[0])))
	default:
		alternatives := []string{"FALSE"}
		for _, tuple := range tuples {
			parts := lists.Map(listed, func(i int) string { return j[i].parentsIn(alias, tuple[i:i+1]) })
			alternatives = append(alternatives, strings.Join(parts, " AND "))
		}
		conditions = append(conditions, "("+strings.Join(alternatives, " OR ")+")")
	}
	for i, pair := range j {
		if pair.textHoldsNumbers() && pair.native && parent.inSomeIndex(pair.Parents) {
			conditions = append(conditions, startsAsOneOf(pair.Parents.Of(alias), column(tuples, i)))
		}
	}
	return strings.Join(conditions, " AND ")
}

// Narrowed returns conditions, each after an AND, that let an index on the own
// table serve a join of text to numbers, given encoded values of the parent's key.
// They turn away no row that joins.
func (j Join) Narrowed(own *Table, alias string, key Key, encoded []string) (conditions string) {
	for _, pair := range j {
		at := slices.Index(key, pair.Parents)
		if at < 0 || pair.comparison() != asNumerals || pair.Own.Kind != Text {
			continue
		}
		values := column(tuplesOf(encoded, len(key)), at)
		conditions += " AND " + pair.Own.holdsNumberOf(own, alias, pair.Parents, values)
	}
	return conditions
}

// holdsNumberOf returns the condition that a table's text column holds one of the values of number.
func (c *Column) holdsNumberOf(t *Table, alias string, number *Column, values []string) string {
	scale := number.scale()
	return holdsOneOf(c.Of(alias), literals(values, func(value string) string { return number.numberOf(value, scale) }), scale, t.inSomeIndex(c))
}

// parentsIn returns the condition that the parent's column equals one of the own column's values.
func (p Pair) parentsIn(alias string, values []string) string {
	operand, literal := p.Parents.Of(alias), p.Own.literal
	switch comparison := p.comparison(); {
	case comparison == asNumerals && p.native:
		return p.nativeNumerals(operand, values)
	case comparison == asNumbers || comparison == asNumerals:
		scale := p.Parents.scale()
		literal = func(value string) string { return p.Own.numberOf(value, scale) }
	case p.inParents:
		literal = func(value string) string { return p.Parents.Collated(p.Own.textLiteral(value)) }
	case comparison == asText:
		operand = p.collated(p.Parents.asText(operand))
		literal = func(value string) string { return p.Own.textLiteral(p.Own.textOf(value)) }
	}
	list := literals(values, literal)
	if len(list) == 0 {
		return "FALSE"
	}
	if p.comparison() == asTimes && p.Own.Kind == Time { // IN misses times of another precision
		return "(" + operand + " = " + strings.Join(list, " OR "+operand+" = ") + ")"
	}
	return operand + " IN (" + strings.Join(list, ",") + ")"
}

// literals leaves out the values for which literal returns "".
func literals(values []string, literal func(string) string) []string {
	return slices.DeleteFunc(lists.Map(values, literal), func(text string) bool { return text == "" })
}

// tuplesOf splits encoded keys, and leaves out those with another number of columns.
func tuplesOf(encoded []string, columns int) [][]string {
	tuples := lists.Map(encoded, func(key string) []string { return splitInto(key, columns) })
	return slices.DeleteFunc(tuples, func(parts []string) bool { return parts == nil })
}

func column(tuples [][]string, at int) []string {
	return lists.Map(tuples, func(tuple []string) string { return tuple[at] })
}

// Own returns the joined table's columns.
func (j Join) Own() Key {
	return lists.Map(j, func(pair Pair) *Column { return pair.Own })
}

// Parents returns the parent table's columns.
func (j Join) Parents() Key {
	return lists.Map(j, func(pair Pair) *Column { return pair.Parents })
}

// Integers reports whether Go can match the join's values as MySQL would.
func (j Join) Integers() bool { return j.Own().Integers() && j.Parents().Integers() }

// ComparesAsOwn reports whether values that are equal in the own columns join the same rows. A foreign
// key takes 'a' for 'A' where its collation does, and a join in another collation may not.
func (j Join) ComparesAsOwn() bool {
	return !slices.ContainsFunc(j, func(p Pair) bool { return !p.TellsNoMoreApart() })
}

// MatchesOne reports whether at most one row of the joined table matches a row of the parent.
func (j Join) MatchesOne(own *Table) bool {
	return own.Unique(slices.DeleteFunc(slices.Clone(j), func(p Pair) bool { return !p.Distinguishes() }).Own())
}
