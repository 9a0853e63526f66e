package statement

import (
	"fmt"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// jsonTable returns the relation of a JSON_TABLE, or nil if the source stands in for none.
// Its rows depend on its first argument alone.
func (a *analysis) jsonTable(source *ast.TableSource, earlier *scope) *Relation {
	query, ok := source.Source.(*ast.SelectStmt)
	if !ok || query.Fields == nil || query.Fields.Fields[0].Expr == nil {
		return nil
	}
	argument := query.Fields.Fields[0]
	at, found := a.standIn.jsonTables[argument.Offset]
	if !found {
		return nil
	}
	source.Lateral = true
	a.operand(earlier, argument.Expr)
	r := &Relation{alias: source.AsName.O, query: &result{}}
	// A star would show the columns that are added for the order.
	a.addJSONColumns(r, a.tokens.Find(a.tokens.Find(at+2, ","), "COLUMNS")+1, earlier.block != nil && earlier.block.stars() == 0)
	if name, is := unbracketed(argument.Expr).(*ast.ColumnNameExpr); is {
		a.describeElements(r, a.peek(earlier, name), at)
	}
	return r
}

// describeElements lets another query ask which rows' JSON holds a value. document is the column that the JSON_TABLE at a token reads.
func (a *analysis) describeElements(r *Relation, document value, at int) {
	if _, exact := document.origin(); !exact || document.formula != nil {
		return
	}
	// No condition on the elements limits the rows that hold them.
	document.column = nil
	comma, end := a.tokens.Find(at+2, ","), a.tokens.Closing(at+1)+1
	for _, f := range r.fields {
		if !f.typ.numeric() && !f.typ.text() {
			continue
		}
		// Without the second mention of the column, MariaDB may take the subquery's result for the same in each row.
		between := []string{
			"(SELECT COUNT(*) FROM JSON_TABLE(", a.spelled(comma, end, comma, end) + " AS elements WHERE ",
			" IS NOT NULL AND elements." + conn.Identifier(f.name) + " = ", ") > 0",
		}
		f.among = func(other value) *formula {
			return &formula{wording: &wording{cut: true, between: between, users: make([]ast.Node, 3)}, arguments: []value{document, document, other}}
		}
	}
}

// throughElements returns, for an equality with a column of a JSON_TABLE, the predicate that the other value is among the elements.
func throughElements(equal *predicate, within *reach) *predicate {
	for i, o := range equal.operands {
		if o.column != nil && o.column.among != nil {
			return &predicate{kind: truth, operands: []input{{value: value{formula: o.column.among(equal.operands[1-i].value)}, within: within}}}
		}
	}
	return equal
}

// addJSONColumns adds those in the brackets that a token opens. If numbered is set, a column that counts
// the elements goes first. The ties of aggregates are broken by it, so that lists keep the array's order.
func (a *analysis) addJSONColumns(r *Relation, opening int, numbered bool) {
	closing := a.tokens.Closing(opening)
	if closing == opening {
		a.refuseUnread("the columns of a JSON_TABLE")
		return
	}
	if numbered {
		name := fmt.Sprint("tidemark_element_", opening)
		r.fields = append(r.fields, &field{name: name, invisible: true, relation: r, value: value{typ: ofClass(integer)}})
		a.edits = append(a.edits, before(a.tokens, opening+1, name+" FOR ORDINALITY, "))
	}
	for first := opening + 1; first < closing; {
		end := a.tokens.Find(first, ",")
		if columns := a.tokens.Find(first+1, "COLUMNS", ","); a.tokens[first].Is("NESTED") && columns < end {
			a.addJSONColumns(r, columns+1, numbered)
		} else if end > first {
			v := valueOfType(a.tokens[first+1 : end])
			if a.tokens[first+1].Is("TIMESTAMP") {
				a.Zoned, a.beyondUTC = true, "has a TIMESTAMP column in JSON_TABLE"
			}
			a.ParsesDates = a.ParsesDates || v.temporal.hasDate()
			r.fields = append(r.fields, &field{name: a.tokens[first].Name(), relation: r, value: v})
		}
		first = end + 1
	}
}

// typeSynonyms has the name that a table's column would have.
var typeSynonyms = map[string]string{
	"for": "int", "signed": "bigint", "unsigned": "bigint unsigned", "integer": "int", "bool": "tinyint", "boolean": "tinyint",
	"dec": "decimal", "numeric": "decimal", "real": "double", "nchar": "char", "timestamp": "datetime",
}

// valueOfType returns what is known of a value from the type that the tokens start with.
func valueOfType(tokens sqltext.Tokens) value {
	name := strings.ToLower(tokens.Get(0).Text)
	if synonym, has := typeSynonyms[name]; has {
		name = synonym
	} else if tokens.Get(tokens.EndOfCall(0) + 1).Is("UNSIGNED") {
		name += " unsigned"
	}
	c := schema.Typed("", name)
	if c.Kind == schema.Other {
		return value{}
	}
	return value{typ: typeOfColumn(c), temporal: temporalsOfColumns[c.Kind]}
}
