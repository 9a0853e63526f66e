// Package statement works out what a user's SQL depends on: each use of a table, the
// columns that matter, and the equalities that lead from it to the root. A path that
// is too wide costs time and one that is too narrow loses changes, so whatever is not
// understood gives no path.
//
// The invariant: if changing a row changes a root's result, the path of that use leads from
// the row's old or new values to that root, or the use has no path and costs a reconcile.
//
// For example, with p as the root:
//
//	SELECT COUNT(c.id) AS n FROM p CROSS JOIN b LEFT JOIN c ON c.p = p.id AND c.b = b.id GROUP BY p.id
//
// A row of c has no effect unless it passes the ON, so its path is c.p = p.id. The ON does not limit b,
// whose rows are kept even with no match. So b has no path, although equalities link it to p through c.
// TestStatementsGiveTheirDocumentsAndPaths in package plan has this case, and testenv/statements
// checks the invariant on random statements.
//
// The parser's tree is only read. MySQL gets the user's own text, with edits.
package statement

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's own representation of literals

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/clock"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// Catalog gives the tables, views and stored functions that SQL names.
type Catalog interface {
	Table(ctx context.Context, name schema.Name) (*schema.Table, error)
	Function(ctx context.Context, name schema.Name) (*schema.Function, error)
	Canonical(name schema.Name) schema.Name
}

// Analyser reads all the SQL of one definition.
type Analyser struct {
	Catalog Catalog
	// Database holds the tables whose names are not qualified.
	Database string
	MariaDB  bool
	// Mode is that of the user's own client.
	Mode sqltext.Mode
	// Zone is the application's, or nil for UTC.
	Zone schema.Converter

	edges []*edge
	// requirements are all the conditions, of which edges are the simplest.
	requirements []requirement
	// paths counts the uses that have wanted each name.
	paths map[string]int
}

// Text is some SQL with its views and common table expressions written out.
type Text struct {
	SQL string
	// Uses are the tables that it reads itself, and Views those that were written out.
	Uses  []*watch.Use
	Views []*schema.Table
	// Bare are the tables that it names without a database.
	Bare []string
	// Mentions are the places that name a table's column, and Reads all the columns that it reads of
	// the relation that it is over.
	Mentions    []Mention
	Reads       []string
	Comparisons []Comparison
	// Functions are the built-in ones that it calls, and Stored the others, with all that those call.
	Functions []string
	Stored    []*schema.Function
	// Unknown are names that match no column.
	Unknown []string
	// Zoned is set if the session's time zone may change its result.
	Zoned bool
	// ParsesDates is set if it takes text or a number of a row for a date, which sql_mode may find invalid.
	ParsesDates bool
	// Instant is set for an expression whose value is a TIMESTAMP, or FROM_UNIXTIME's.
	Instant bool
	// MayHitLimit is set if it builds a value that the server may cut short or lose, with only a warning.
	MayHitLimit bool
	// CorrectsJSON is set if an edit keeps values in JSON from being changed by the server's plan, or by another edit.
	CorrectsJSON bool
	// Type is that of an expression's value.
	Type Type

	// lead is the length of the place's lead that SQL starts with.
	lead   int
	tokens sqltext.Tokens
	blocks []*block
	edits  []sqltext.Edit
	// opens and closes mark the conversions of InZone. beyondUTC, unless it is "", says what needs one and can take none.
	opens, closes []sqltext.Edit
	beyondUTC     string
}

// Origin is a column of one use of a table.
type Origin struct {
	Use    *watch.Use
	Column *schema.Column
}

// Mention is a column's name at an offset of the text.
type Mention struct {
	Origin
	Offset int
	// Alias is the table's, quoted.
	Alias string
}

// Comparison is one with the clock. Origins has, for each of its tests, the columns that the value can come from.
type Comparison struct {
	clock.Comparison
	Origins [][]Origin
}

// Edited returns the text as MySQL must run it. It may hold lists of keys for sqltext.FillKeys.
func (t *Text) Edited(more ...sqltext.Edit) string {
	return sqltext.Apply(t.SQL, append(t.allEdits(), more...))[t.lead:]
}

func (t *Text) allEdits() []sqltext.Edit {
	return append(lists.FlatMap(t.blocks, (*block).restrictionEdits), t.edits...)
}

// analysis is the reading of one Text.
type analysis struct {
	*Analyser
	*Text
	key    string
	tables map[schema.Name]*schema.Table
	over   *Relation
	// values has what is known of each expression that has been read.
	values map[ast.ExprNode]value
	// named has the value of each column name that has been read, and those of each subquery's columns.
	named     map[ast.ExprNode][]value
	rows      rowTests
	spellings spellings
	// standIn is the text that was parsed. opaque has its calls of which only the arguments are known.
	standIn standIn
	opaque  map[*ast.FuncCallExpr]*opaqueCall
	stored  map[*schema.Function]*opaqueCall
	// refusal is the first reason why the text cannot be followed.
	refusal error
}

func (a *analysis) refuse(cause, fix string) {
	if a.refusal == nil {
		a.refusal = model.Mistake(a.key, "%s", cause).Fix("%s", fix)
	}
}

// refuseUnread is for text whose tokens and tree disagree.
func (a *analysis) refuseUnread(what string) {
	a.refuse("Tidemark cannot read "+what, "write it more plainly")
}

// begin expands and parses a statement.
func (an *Analyser) begin(ctx context.Context, key, sql string) (*analysis, ast.StmtNode, error) {
	if _, _, err := an.parse(key, sql); err != nil {
		return nil, nil, err
	}
	x := &expansion{catalog: an.Catalog, key: key, tables: map[schema.Name]*schema.Table{}}
	sql, err := x.whole(ctx, sql, an.Database)
	if err != nil {
		return nil, nil, err
	}
	tree, parsed, err := an.parse(key, sql)
	if err != nil {
		return nil, nil, err
	}
	text := &Text{SQL: sql, Views: x.views, Bare: x.bare, tokens: sqltext.Tokenize(sql)}
	a := &analysis{
		Analyser: an, Text: text, key: key, tables: x.tables, named: map[ast.ExprNode][]value{}, values: map[ast.ExprNode]value{}, rows: newRowTests(),
		standIn: parsed, opaque: map[*ast.FuncCallExpr]*opaqueCall{}, stored: map[*schema.Function]*opaqueCall{},
	}
	a.restore(tree)
	return a, tree, a.loadFunctions(ctx, tree)
}

const syntaxFix = "put a name that is a reserved word in backticks, or if MySQL accepts it as it is, put that part in a generated column"

func (an *Analyser) parse(key, sql string) (ast.StmtNode, standIn, error) {
	parsed := standIn{sql: sql}
	if err := screen(key, sql); err != nil {
		return nil, parsed, err
	}
	trees, _, err := an.parser().Parse(sql, "", "")
	if err != nil {
		parsed = an.standInFor(sql)
		trees, _, err = an.parser().Parse(parsed.sql, "", "")
	}
	switch {
	case err != nil:
		return nil, parsed, model.Mistake(key, "it is not SQL that Tidemark can read (%.200s)", strings.TrimSpace(err.Error())).
			Fix(syntaxFix)
	case len(trees) != 1:
		return nil, parsed, model.Mistake(key, "it has %d statements", len(trees)).Fix("give one SELECT")
	}
	return trees[0], parsed, nil
}

// screen refuses what the parser would read otherwise than MySQL, or not at all.
func screen(key, sql string) error {
	if len(sql) > maxBytes {
		return tooLong(key)
	}
	if strings.Contains(sql, "\x00") {
		return model.Mistake(key, "it has a NUL character").Fix(`write it as \0`)
	}
	tokens, end, depth := sqltext.Tokenize(sql), 0, 0
	for i, token := range append(tokens, sqltext.Token{Start: len(sql)}) {
		if gap := sql[end:token.Start]; strings.Contains(gap, "/*!") || strings.Contains(gap, "/*M!") || strings.Contains(gap, "/*T!") {
			return model.Mistake(key, "it has a comment that MySQL would execute").Fix("write that part out")
		}
		end = token.End()
		switch {
		case token.Is(":") && strings.HasPrefix(tokens.Get(i+1).Text, "sql_last_"):
			return model.Mistake(key, "it has Logstash's :%s", tokens[i+1].Text).Fix("remove that condition, with its ORDER BY and LIMIT: Tidemark finds changes itself")
		case token.Is("INTO") && !tokens.Get(i-1).Is("."):
			return model.Mistake(key, "it has INTO, and only a read-only SELECT is run").Fix("remove that")
		case token.Is(")"):
			depth--
		case token.Is("("):
			depth++
			if depth > maxBrackets {
				return model.Mistake(key, "its brackets nest more than %d deep", maxBrackets).Fix("simplify it")
			}
		}
	}
	return nil
}

// Place is where in a query some SQL goes.
type Place int

// The places.
const (
	Condition Place = iota
	Value
	Order
)

// lead is what makes a statement of the SQL.
func (p Place) lead() string {
	if p == Order {
		return "SELECT 1 FROM DUAL ORDER BY "
	}
	return "SELECT 1 FROM DUAL WHERE "
}

// Expression reads SQL over the columns of a relation.
func (an *Analyser) Expression(ctx context.Context, key, sql string, place Place, over *Relation) (*Text, error) {
	sql, err := an.admit(key, sql)
	if err != nil {
		return nil, err
	}
	readable := sql
	if _, err := an.parser().ParseOneStmt(place.lead()+sql, "", ""); err != nil {
		readable = an.standInFor(sql).sql
	}
	// Text that parses in both places cannot close a bracket of ours or add a clause.
	embedded := "SELECT " + sqltext.Enclosed(readable)
	if place == Order {
		embedded = "SELECT GROUP_CONCAT(1 ORDER BY " + readable + "\n)"
	}
	for _, whole := range []string{place.lead() + readable, embedded} {
		if tree, err := an.parser().ParseOneStmt(whole, "", ""); err != nil {
			return nil, model.Mistake(key, "it is not one SQL expression (%.200s)", strings.TrimSpace(err.Error())).Fix(syntaxFix)
		} else if _, plain := tree.(*ast.SelectStmt); !plain {
			return nil, model.Mistake(key, "it is not one SQL expression").Fix("put a subquery in brackets")
		}
	}
	a, tree, err := an.begin(ctx, key, place.lead()+sql)
	query, ok := tree.(*ast.SelectStmt)
	if err != nil || !ok {
		return nil, cmp.Or(err, notASelect(key))
	}
	a.over, a.lead = over, len(place.lead())
	s := &scope{relations: []*Relation{over}, columns: over.fields}
	a.condition(s, query.Where, nil, place == Condition)
	if query.OrderBy != nil {
		a.items(s, query.OrderBy.Items)
	}
	a.Type, a.MayHitLimit = a.typeOf(query.Where), a.mayHitLimit(tree)
	if place == Condition {
		a.noteFilters(s, query.Where, &reach{relations: s.relations})
	}
	a.findRowTests(query)
	a.checkConversions(query)
	a.findZoneConversions(query)
	a.Instant = place == Value && a.temporalOf(query.Where) == instant
	return a.Text, a.refusal
}

// Condition returns the tree of a condition, or nil if Expression would refuse its syntax.
func (an *Analyser) Condition(sql string) ast.ExprNode {
	sql, refusal := an.admit("", sql)
	tree, err := an.parser().ParseOneStmt(Condition.lead()+sql, "", "")
	if query, ok := tree.(*ast.SelectStmt); ok && refusal == nil && err == nil {
		return query.Where
	}
	return nil
}

// newUse adds a use whose path is not known yet.
func (a *analysis) newUse(alias string, t *schema.Table) *watch.Use {
	if a.paths == nil {
		a.paths = map[string]int{}
	}
	path := "(" + alias + ")"
	a.paths[alias]++
	if a.paths[alias] > 1 {
		path = fmt.Sprintf("(%s %d)", alias, a.paths[alias])
	}
	u := &watch.Use{Path: path, Key: a.key, Table: t, Untraced: true}
	u.Read(t.Key...)
	a.Uses = append(a.Uses, u)
	return u
}
