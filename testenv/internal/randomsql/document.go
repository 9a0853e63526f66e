package randomsql

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The start of a field's name says how it is compared.
const (
	unorderedText = "csv"
	unorderedJSON = "bag"
	objectJSON    = "obj"
)

var (
	inSubquery = regexp.MustCompile(`(IN|ANY) \(SELECT [\w., ]+? FROM `)
	equalText  = regexp.MustCompile(` = (\w+\.(?:label|code))\b`)
	viewName   = regexp.MustCompile(`\bv\d+\b`)
)

// Plain rewrites an oracle, or the DDL of a view, for a session without semi-joins. MySQL 8.4 then drops the
// WHERE of an IN over a lone derived table, so each gets a second table. The views get names of their own.
// Text is joined as an expression, or MySQL may take one row's spelling for another's. The session must lack ONLY_FULL_GROUP_BY.
func Plain(sql string) string {
	const one = "(SELECT 1 AS one) AS one"
	sql = strings.ReplaceAll(inSubquery.ReplaceAllString(sql, "$0"+one+", "), one+", DUAL", "DUAL")
	return viewName.ReplaceAllString(equalText.ReplaceAllString(sql, " = CONCAT($1)"), "plain_$0")
}

// Documents runs the oracle, and returns each id's document in the form of Normalise.
func (i Index) Documents(ctx context.Context, db *sql.DB) (map[string]string, error) {
	rows, err := db.QueryContext(ctx, i.Oracle)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	row, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for at := range row {
		targets[at] = &row[at]
	}
	documents := map[string]string{}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		id, fields := row[0].String, map[string]json.RawMessage{}
		if id == "" {
			continue
		} else if documents[id] != "" {
			return nil, fmt.Errorf("the oracle has several rows for %q", id)
		}
		for at, c := range columns[1:] {
			fields[c.Name()] = asJSON(c, row[at+1])
		}
		if documents[id], err = normalise(fields); err != nil {
			return nil, err
		}
	}
	return documents, rows.Err()
}

func asJSON(c *sql.ColumnType, value sql.NullString) json.RawMessage {
	switch name, typeName := c.Name(), c.DatabaseTypeName(); {
	case !value.Valid:
		return []byte("null")
	case strings.HasPrefix(name, unorderedJSON), strings.HasPrefix(name, objectJSON), strings.HasSuffix(typeName, "INT"), typeName == "DECIMAL", typeName == "YEAR":
		return []byte(value.String)
	}
	quoted, _ := json.Marshal(value.String) // strings always encode
	return quoted
}

// Normalise spells a document in one way, and sorts the lists that SQL gives in any order.
func Normalise(document []byte) (string, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(document, &fields); err != nil {
		return "", err
	}
	// No column's name starts so. Such a field is the product's bookkeeping.
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool { return strings.HasPrefix(name, "_") })
	return normalise(fields)
}

func normalise(fields map[string]json.RawMessage) (string, error) {
	sorted := map[string]any{}
	for name, raw := range fields {
		var value any
		if err := json.Unmarshal(raw, &value); err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		if text, ok := value.(string); ok && strings.HasPrefix(name, unorderedText) {
			value = slices.Sorted(strings.SplitSeq(text, ","))
		} else if items, ok := value.([]any); ok {
			slices.SortFunc(items, func(x, y any) int { return strings.Compare(fmt.Sprintf("%#v", x), fmt.Sprintf("%#v", y)) })
		}
		sorted[name] = value
	}
	text, err := json.Marshal(sorted)
	return string(text), err
}
