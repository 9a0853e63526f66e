package rowimage

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Position is the column of a derived table that has each image's place in its batch, from 0.
const Position = "tidemark_image"

// Table returns a derived table, in brackets and without an alias, with a row for each encoded image.
// There must be at least one. They may have been stored, so it fails on any that Append could not have made.
//
// Each column is one list of values, from which a row picks by its number. MySQL would plan a SELECT
// for each row of a UNION, which takes far longer.
func Table(t *schema.Table, columns schema.Key, images []string) (string, error) {
	values := make([][]string, len(columns))
	for _, image := range images {
		cells := strings.Split(image, separator)
		if len(cells) != max(len(columns), 1) {
			return "", fmt.Errorf("an image of %s has %s, not %d", t.Name, plural.Of(len(cells), "column"), len(columns))
		}
		for i, c := range columns {
			value := literal(c, cells[i])
			if value == "" {
				return "", fmt.Errorf("an image of %s has no value of column %s in its place", t.Name, c.Name)
			}
			values[i] = append(values[i], value)
		}
	}
	number, digits := numbers(len(images))
	selected, declared := []string{number + " AS " + Position}, []string{"0 AS " + Position}
	for i, c := range columns {
		name := conn.Identifier(c.Name)
		selected = append(selected, typed(c, pick(c, number, values[i]))+" AS "+name)
		if hasCollation(c) {
			declared = append(declared, name)
		} else {
			declared = append(declared, "NULL AS "+name)
		}
	}
	query := "SELECT " + strings.Join(selected, ", ") + " FROM " + digits + " WHERE " + number + " < " + strconv.Itoa(len(images))
	// COLLATE would prevail over any column that the text meets. Only a column has a column's rank.
	if slices.ContainsFunc(columns, hasCollation) {
		query = "SELECT " + strings.Join(declared, ", ") + " FROM " + t.Name.SQL() + " WHERE FALSE UNION ALL " + query
	}
	// The limit keeps MySQL from evaluating the outer query's expressions on the lists, which lack the types.
	return "(" + query + " LIMIT " + strconv.Itoa(len(images)) + ")", nil
}

func hasCollation(c *schema.Column) bool {
	return c.Charset != "" && c.BaseType != "json" || c.Kind == schema.Binary
}

// numbers returns an expression that takes each value from 0 to at least count-1 once, and the tables that it is over.
func numbers(count int) (expression, tables string) {
	const radix = 8
	var terms, digits []string
	for weight := 1; weight == 1 || weight < count; weight *= radix {
		alias, values := "tidemark_"+strconv.Itoa(weight), "SELECT 0 AS tidemark_digit"
		for value := weight; value < min(count, radix*weight); value += weight {
			values += " UNION ALL SELECT " + strconv.Itoa(value)
		}
		terms, digits = append(terms, alias+".tidemark_digit"), append(digits, "("+values+") AS "+alias)
	}
	return strings.Join(terms, " + "), strings.Join(digits, ", ")
}

// pick returns the value whose place is number.
func pick(c *schema.Column, number string, values []string) string {
	if c.BaseType != "json" {
		return "ELT(1 + " + number + ", " + strings.Join(values, ",") + ")"
	}
	var cases strings.Builder // ELT would make text of it
	for i, value := range values {
		fmt.Fprintf(&cases, " WHEN %d THEN %s", i, value)
	}
	return "JSON_EXTRACT(CASE " + number + cases.String() + " END, '$[0]')"
}

var sizePattern = regexp.MustCompile(`\([\d,]+\)`)

// typed converts the text of a value to the column's type.
func typed(c *schema.Column, text string) string {
	cast := func(to string) string { return "CAST(" + text + " AS " + to + ")" }
	switch {
	case c.Unsigned || c.Kind == schema.Year:
		return cast("UNSIGNED")
	case c.Kind == schema.Integer:
		return cast("SIGNED")
	case c.Kind == schema.Float || c.Kind == schema.Double:
		return text + " * 1e0"
	case c.TellsTime():
		return cast("DATETIME" + sizePattern.FindString(c.Type))
	case c.Kind == schema.Decimal || c.Kind == schema.Date || c.Kind == schema.Time || c.UUID():
		return cast(c.BaseType + sizePattern.FindString(c.Type))
	}
	return text
}

// plainPattern matches numbers, times and UUIDs, and nothing that could end a string.
var plainPattern = regexp.MustCompile(`^[0-9a-f:. +-]+$`)

// literal returns an encoded value as SQL, or "" if it is none.
func literal(c *schema.Column, encoded string) string {
	switch {
	case encoded == null && c.BaseType == "json": // in MySQL 5.7, CASE would make JSON's null of it
		return "JSON_ARRAY()"
	case encoded == null:
		return "NULL"
	case c.Kind == schema.Enum || c.Kind == schema.Set:
		return labelLiteral(c, encoded)
	case c.Kind != schema.Text && c.Kind != schema.Binary && c.Kind != schema.JSON:
		if !plainPattern.MatchString(encoded) {
			return ""
		}
		return "'" + encoded + "'"
	}
	data, err := hex.DecodeString(encoded)
	if err != nil {
		return ""
	}
	if c.BaseType != "json" {
		return "X'" + encoded + "'"
	}
	expression, err := binlog.JSONInArray(data)
	if err != nil {
		return ""
	}
	return expression
}

// labelLiteral takes an ENUM's position or a SET's bits.
func labelLiteral(c *schema.Column, encoded string) string {
	labels := labelsOf(c)
	number, err := strconv.ParseUint(encoded, 10, 64)
	switch {
	case err != nil || labels == nil || c.Kind == schema.Enum && number > uint64(len(labels)):
		return ""
	case number == 0:
		return bytesOf("")
	case c.Kind == schema.Enum:
		return bytesOf(labels[number-1])
	}
	return "MAKE_SET(" + encoded + "," + strings.Join(lists.Map(labels, bytesOf), ",") + ")"
}

func bytesOf(text string) string { return fmt.Sprintf("X'%x'", text) }
