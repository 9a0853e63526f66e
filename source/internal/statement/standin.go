package statement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// The servers have syntax that the parser lacks, nearly all of it between a function's brackets. The parser then gets a
// stand-in: text of the same length, with each expression where it was. MySQL still gets the real text.
//
//	JSON_VALUE(p.doc, '$.size' RETURNING DECIMAL(9, 2) DEFAULT 0 ON EMPTY)
//	zzzzzzzzzz(p.doc, '$.size'                                           )
//
// The call becomes opaque: all that is known is that its value depends on its arguments alone. That holds only if the
// words that are left out read nothing. So they may not have a subquery, a variable, a call or a column's name.

// maxUnread is the most tokens that are left out of one argument.
const maxUnread = 40

// standIn is what the parser reads in place of some SQL.
type standIn struct {
	sql string
	// calls has the opaque calls, by the offsets of their names.
	calls map[int]*opaqueCall
	// jsonTables has the number of each JSON_TABLE's token, by the offset of its first argument.
	jsonTables map[int]int
	// columnLists has a derived table's alias and the names of its columns, by the one word that stands for them.
	columnLists map[string][]string
}

// opaqueCall is a call of which the analysis sees only the arguments.
type opaqueCall struct {
	name string
	// result has no more than the type.
	result value
	// unread are the words of it that must not name a column.
	unread []string
	// zoned is set if the session's time zone may change the result.
	zoned bool
}

var (
	// sizedTypes are followed by brackets, and are no calls.
	sizedTypes = strings.Fields(`BIGINT BINARY BIT BLOB CHAR CHARACTER DATETIME DAY_SECOND DEC DECIMAL DOUBLE ENUM FLOAT INT INTEGER MEDIUMINT
		NCHAR NUMERIC NVARCHAR SMALLINT TEXT TIME TIMESTAMP TINYINT VARBINARY VARCHAR VARYING YEAR`)
	// bareCalls need no brackets.
	bareCalls = strings.Fields(`CURRENT_DATE CURRENT_ROLE CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER LOCALTIME LOCALTIMESTAMP
		UTC_DATE UTC_TIME UTC_TIMESTAMP`)
	reservedInCalls = strings.Fields("AS CHARACTER COLLATE DEFAULT NULL ON RETURNING SET UNSIGNED USING")
)

// substitution writes a stand-in.
type substitution struct {
	standIn
	parser *parser.Parser
	tokens sqltext.Tokens
	text   []byte
}

// standInFor returns the text itself if it has nothing to replace.
func (an *Analyser) standInFor(sql string) standIn {
	s := &substitution{parser: an.parser(), tokens: sqltext.Tokenize(sql), text: []byte(sql)}
	s.calls, s.jsonTables, s.columnLists = map[int]*opaqueCall{}, map[int]int{}, map[string][]string{}
	// Inner calls come first.
	for i, token := range slices.Backward(s.tokens) {
		next := s.tokens.Get(i + 1)
		switch {
		case s.tokens.Get(i - 1).Is("."):
		case token.Is("SOUNDS") && next.Is("LIKE") && !s.tokens.Get(i-1).Is(beforeOperand...):
			s.blank(i, i+1)
		case token.Text[0] == '_' && sqltext.Mode("").IsString(next) && !s.parses("SELECT "+token.Text+"''"): // a character set that it lacks
			s.blank(i, i+1)
		case token.Is("(") && next.Is("SELECT", "WITH"):
			s.replaceColumnList(s.tokens.Closing(i) + 1)
		case s.tokens.Closing(i+1) == i+1:
		case token.Is("JSON_TABLE"):
			s.replaceJSONTable(i)
		case token.Is(ast.AggFuncGroupConcat, ast.AggFuncJsonArrayagg):
			s.replaceList(i)
		case IsPure(strings.ToLower(token.Text)) && !s.parses("SELECT "+s.between(i, s.tokens.Closing(i+1)+1)):
			s.replaceCall(i)
		}
	}
	s.sql = string(s.text)
	return s.standIn
}

func (s *substitution) parses(sql string) bool {
	_, err := s.parser.ParseOneStmt(sql, "", "")
	return err == nil
}

// between returns the stand-in so far, from one token up to another.
func (s *substitution) between(first, end int) string {
	return string(s.text[s.tokens[first].Start:s.tokens[end-1].End()])
}

func (s *substitution) blank(first, end int) {
	for _, token := range s.tokens[first:end] {
		copy(s.text[token.Start:], strings.Repeat(" ", len(token.Text)))
	}
}

// open puts other text in place of a call's name and its opening bracket.
func (s *substitution) open(call int, text string) {
	start, end := s.tokens[call].Start, s.tokens[call+1].End()
	copy(s.text[start:end], text+strings.Repeat(" ", end-start))
}

// replaceCall keeps of each argument the longest start that is an expression.
func (s *substitution) replaceCall(at int) {
	call := &opaqueCall{name: strings.ToLower(s.tokens[at].Text)}
	var unread [][2]int
	for first, closing := at+2, s.tokens.Closing(at+1); first < closing; {
		end := s.tokens.Find(first, ",")
		kept := end
		for kept > first && kept >= end-maxUnread && !s.parses("SELECT f("+s.between(first, kept)+"\n)") {
			kept--
		}
		if kept == first || kept < end-maxUnread || !readNothing(s.tokens[kept:end]) {
			return
		}
		if kept < end {
			call.noteUnread(s.tokens[kept:end])
			unread = append(unread, [2]int{kept, end})
		}
		first = end + 1
	}
	if unread == nil {
		return
	}
	for _, stretch := range unread {
		s.blank(stretch[0], stretch[1])
	}
	copy(s.text[s.tokens[at].Start:], strings.Repeat("z", len(call.name)))
	s.calls[s.tokens[at].Start] = call
}

// readNothing reports whether some tokens can read nothing but columns that they name without a table.
func readNothing(tokens sqltext.Tokens) bool {
	for i, token := range tokens {
		if token.Is("SELECT", "TABLE", "VALUE", "@", "?", ".") || token.Is(bareCalls...) || token.Is("(") && !tokens.Get(i-1).Is(sizedTypes...) {
			return false
		}
	}
	return true
}

func (c *opaqueCall) noteUnread(tokens sqltext.Tokens) {
	for i, token := range tokens {
		switch before := tokens.Get(i - 1); {
		case before.Is("RETURNING"), before.Is("AS") && (c.name == "cast" || c.name == "column_get"):
			c.result = valueOfType(tokens[i:])
		case token.Is("EMPTY", "ERROR") && (before.Is("ON") || tokens.Get(i+1).Is("ON")), token.Is(reservedInCalls...):
		default:
			c.unread = append(c.unread, token.Name())
		}
	}
}

// replaceList is for MariaDB's aggregates. Both take a LIMIT, and JSON_ARRAYAGG all that GROUP_CONCAT does.
func (s *substitution) replaceList(at int) {
	closing, limit := s.tokens.Closing(at+1), s.tokens.Find(at+2, "LIMIT")
	if !slices.ContainsFunc(s.tokens[limit:closing], func(t sqltext.Token) bool { return !t.Is("LIMIT", ",", "OFFSET") && strings.Trim(t.Text, digits) != "" }) {
		s.blank(limit, closing)
	}
	if s.tokens.Get(at+2).Is("DISTINCT") || s.tokens.Find(at+2, "ORDER") < closing {
		s.open(at, "GROUP_CONCAT(")
	}
}

const digits = "0123456789"

// replaceJSONTable makes it a derived table that selects the first argument. The others can only be literals.
func (s *substitution) replaceJSONTable(at int) {
	comma, closing := s.tokens.Find(at+2, ","), s.tokens.Closing(at+1)
	if comma == at+2 || !s.tokens.Get(comma+2).Is("COLUMNS") && !s.tokens.Get(comma+3).Is("COLUMNS") ||
		slices.ContainsFunc(s.tokens[comma:closing], func(t sqltext.Token) bool { return t.Is("SELECT", "@", "?") || t.Is(bareCalls...) }) {
		return
	}
	s.open(at, "(SELECT")
	s.blank(comma, closing)
	s.jsonTables[s.tokens[closing].End()-len(strings.TrimLeft(s.between(at+2, closing+1), " "))] = at
}

// replaceColumnList is for (SELECT …) AS d (a, b). It is given the token after the query.
func (s *substitution) replaceColumnList(alias int) {
	if s.tokens.Get(alias).Is("AS") {
		alias++
	}
	last := s.tokens.EndOfCall(alias)
	if last <= alias+2 || !s.parses("SELECT 1 FROM LATERAL (SELECT 1) "+s.between(alias, last+1)) {
		return
	}
	names := []string{s.tokens[alias].Name()}
	for i := alias + 2; i < last; i += 2 {
		names = append(names, s.tokens[i].Name())
	}
	word := fmt.Sprint("z$", len(s.columnLists))
	if start := s.tokens[alias].Start; len(word) < s.tokens[last].End()-start {
		copy(s.text[start:s.tokens[last].End()], " "+word+strings.Repeat(" ", s.tokens[last].End()-start))
		s.columnLists[word] = names
	}
}

// restore notes in a stand-in's tree what its nodes stand for.
func (a *analysis) restore(tree ast.Node) {
	restored := 0
	tree.Accept(visitor(func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncCallExpr:
			if call := a.standIn.calls[n.OriginTextPosition()]; call != nil && n.FnName.L == strings.Repeat("z", len(call.name)) {
				a.opaque[n] = call
			}
		case *ast.TableSource:
			if names := a.standIn.columnLists[n.AsName.O]; names != nil {
				n.AsName, n.ColumnNames = ast.NewCIStr(names[0]), lists.Map(names[1:], ast.NewCIStr)
				restored++
			}
		case *ast.AggregateFuncExpr:
			if strings.EqualFold(n.F, ast.AggFuncGroupConcat) && a.tokens.Get(a.tokens.At(n.OriginTextPosition())).Is(ast.AggFuncJsonArrayagg) {
				n.F, n.Args = ast.AggFuncJsonArrayagg, n.Args[:len(n.Args)-1] // the last is the separator
			}
		}
		return true
	}))
	if restored != len(a.standIn.columnLists) {
		a.refuseUnread("the list of a derived table's columns")
	}
}

// opaqueCallOf returns nil unless the node is such a call.
func (a *analysis) opaqueCallOf(node ast.Node) *opaqueCall {
	call, _ := node.(*ast.FuncCallExpr)
	return a.opaque[call]
}

// readOpaque refuses a call if a word that the parser did not see could be a column.
func (a *analysis) readOpaque(s *scope, call *opaqueCall) {
	for _, word := range call.unread {
		if a.lookUp(s, &ast.ColumnName{Name: ast.NewCIStr(word)}) != nil {
			a.refuse("Tidemark cannot read the part of "+strings.ToUpper(call.name)+"() that has "+word+", which may be a column", "put that call in a generated column")
		}
	}
	if call.zoned {
		a.Zoned, a.beyondUTC = true, "has a conversion of times inside "+call.name+"()"
	}
}
