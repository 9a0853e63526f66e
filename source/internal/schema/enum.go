package schema

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// errorValue is the encoding of an ENUM's position 0, which MySQL stores for an
// invalid value and shows as the empty string. It differs from every label, and is
// not empty where it is a whole id.
func (c *Column) errorValue() (encoded string) {
	for slices.Contains(c.Labels, encoded) || encoded == "" && c.wholeKey {
		encoded += unconvertible
	}
	return encoded
}

// textOf returns the text that an encoded value compares as.
func (c *Column) textOf(encoded string) string {
	if c.Kind == Enum && encoded == c.errorValue() {
		return ""
	}
	return encoded
}

// Reformatted reports whether the first release wrongly encoded some of the column's values in a key.
func (c *Column) Reformatted() bool {
	const bitsOfDouble = 53
	switch c.Kind {
	case Enum:
		return c.errorValue() != "" || !slices.Equal(c.Labels, parseLabels(c.Type))
	case Set:
		return len(parseLabels(c.Type)) > bitsOfDouble
	default:
		return false
	}
}

// loadLabels corrects the labels of the table's ENUM columns.
func (c *Catalog) loadLabels(ctx context.Context, t *Table) (err error) {
	for _, column := range t.Columns {
		if column.Labels, err = c.trueLabels(ctx, t, column); err != nil {
			return err
		}
	}
	return nil
}

// checkLabels returns model.ErrReplan if labels have changed in a way that the
// table's definition does not show.
func (c *Catalog) checkLabels(ctx context.Context, t *Table) error {
	for _, column := range t.Columns {
		labels, err := c.trueLabels(ctx, t, column)
		if err != nil {
			return err
		}
		if !slices.Equal(labels, column.Labels) {
			return fmt.Errorf("%w: the labels of %s.%s have changed", model.ErrReplan, t.Name, column.Name)
		}
	}
	return nil
}

// trueLabels returns an ENUM's labels, or nil if they cannot be known. The catalogue
// is in utf8mb3, and shows '?' for any other character.
func (c *Catalog) trueLabels(ctx context.Context, t *Table, column *Column) ([]string, error) {
	if column.Kind != Enum {
		return nil, nil
	}
	labels := parseLabels(column.Type)
	var doubtful []string
	for i, label := range labels {
		if strings.Contains(label, "?") || column.bytewise() {
			doubtful = append(doubtful, "SELECT "+strconv.Itoa(i+1)+" AS n")
		}
	}
	if doubtful == nil {
		return labels, nil
	}
	if c.server.MySQL57 {
		return nil, nil
	}
	// A recursive query stores later rows in the types of its first ones, so each
	// position becomes its label, though no row of the table is read. MySQL keeps
	// the ENUM type only if it comes after a NULL.
	text := Column{Kind: Text, Charset: column.Charset}
	if column.bytewise() {
		text.Kind = Binary
	}
	rows, err := conn.Rows(ctx, c.server, "WITH RECURSIVE tidemark_labels (label, n) AS (SELECT NULL, CAST(0 AS DECIMAL(5))"+
		" UNION ALL SELECT "+conn.Identifier(column.Name)+", 0 FROM "+t.Name.SQL()+" WHERE FALSE"+
		" UNION ALL SELECT positions.n, positions.n FROM tidemark_labels JOIN ("+strings.Join(doubtful, " UNION ALL ")+") AS positions WHERE tidemark_labels.n = 0)"+
		" SELECT n, "+text.Encoding("label")+" FROM tidemark_labels WHERE n > 0")
	if conn.Denied(err) {
		return nil, nil
	}
	for _, row := range rows {
		position, label := row[0], row[1]
		shown := &labels[number(position)-1]
		if label == position && label != *shown { // the server did not keep the type
			return nil, nil
		}
		*shown = label
	}
	return labels, err
}
