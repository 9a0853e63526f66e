package statement

import (
	"context"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/clock"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// MySQL does not hold a stored function to its DETERMINISTIC or NO SQL. So its text is read, and
// it is taken only if that shows that it depends on its arguments alone.

const (
	maxFunctions      = 100
	storedFunctionFix = "pass it that value as an argument, or write its expression out"
)

var (
	// beforeBrackets are the words of a function's body that brackets can follow, and that are no calls.
	beforeBrackets = slices.Concat(sizedTypes, strings.Fields(`AND AS BETWEEN BOTH CASE DEFAULT DIV DO ELSE ELSEIF EXISTS FOR FROM IN LEADING LIKE
		NOT OF OR REGEXP RETURN RLIKE ROW SELECT SET THEN TRAILING UNTIL WHEN WHERE WHILE XOR`))
	// takingFrom are the functions that have a FROM among their arguments.
	takingFrom = strings.Fields("EXTRACT MID SUBSTR SUBSTRING TRIM")
)

// loadFunctions makes each call of a stored function opaque.
func (a *analysis) loadFunctions(ctx context.Context, tree ast.Node) (err error) {
	tree.Accept(visitor(func(node ast.Node) bool {
		if call, is := node.(*ast.FuncCallExpr); is && err == nil && a.opaque[call] == nil && (call.Schema.L != "" || !isBuiltIn(call.FnName.L)) {
			err = a.loadCall(ctx, call)
		}
		return err == nil
	}))
	return err
}

func isBuiltIn(name string) bool {
	return IsPure(name) || clock.IsClockName(name) || slices.Contains(unstableFunctions, name) || convertsZone(name)
}

func convertsZone(name string) bool { return name == ast.UnixTimestamp || name == ast.FromUnixTime }

func (a *analysis) loadCall(ctx context.Context, call *ast.FuncCallExpr) error {
	opaque, err := a.storedFunction(ctx, schema.Name{Database: call.Schema.O, Table: call.FnName.O})
	if err == nil {
		// Nothing may take it for a built-in function of the same name.
		a.opaque[call], call.FnName.L = opaque, "stored function"
	}
	return err
}

// storedFunction fails unless the function, and all that it calls, depend on their arguments alone.
func (a *analysis) storedFunction(ctx context.Context, name schema.Name) (*opaqueCall, error) {
	f, err := a.Catalog.Function(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case f.Missing != nil:
		return nil, model.Mistake(a.key, "%s", f.Missing.Cause).Fix("%s", f.Missing.Fix)
	case a.stored[f] != nil:
		return a.stored[f], nil
	case len(a.Stored) == maxFunctions:
		return nil, model.Mistake(a.key, "it calls more than %d stored functions", maxFunctions).Fix("store some of their values in columns")
	}
	tokens := f.Mode.Tokenize(f.Definition)
	parameters := tokens.Find(0, "(")
	call := &opaqueCall{name: f.Name.String(), result: valueOfType(tokens[min(tokens.Closing(parameters)+2, len(tokens)):])}
	a.stored[f], a.Stored = call, append(a.Stored, f)
	if f.Aggregate || f.Mode.Has("ORACLE") || strings.Contains(f.Definition, "/*!") || strings.Contains(f.Definition, "/*M!") {
		return nil, model.Mistake(a.key, "stored function %s is an aggregate, is in ORACLE mode or has a comment that MySQL would execute", f.Name).Fix("write its expression out")
	}
	for i := parameters; i < len(tokens); i++ {
		if what := unannounced(tokens, i); what != "" {
			return nil, model.Mistake(a.key, "whatever it declares, stored function %s reads %s, so it%s", f.Name, what, unseen).Fix(storedFunctionFix)
		}
	}
	for i := parameters; i < len(tokens); i++ {
		call.zoned = call.zoned || tokens[i].Is("TIMESTAMP") || convertsZone(strings.ToLower(tokens[i].Text))
		called, is := a.calledAt(f, tokens, i)
		if !is {
			continue
		}
		inner, err := a.storedFunction(ctx, called)
		if err != nil {
			return nil, err
		}
		call.zoned = call.zoned || inner.zoned
	}
	return call, nil
}

// unannounced says what token i of a function reads that is no argument, or returns "".
func unannounced(tokens sqltext.Tokens, i int) string {
	token, next := tokens[i], tokens.Get(i+1)
	name, called := strings.ToLower(token.Name()), next.Is("(")
	switch {
	case token.Is("FROM") && !next.Is("DUAL") && !enclosingCall(tokens, i).Is(takingFrom...),
		token.Is("CALL", "DELETE", "DESCRIBE", "EXPLAIN", "JOIN", "KILL", "LOAD", "OUTFILE", "DUMPFILE", "SHOW", "TABLE", "UPDATE"),
		token.Is("INSERT", "REPLACE") && !called, token.Is("TYPE") && next.Is("OF"):
		return "or writes a table (" + strings.ToUpper(token.Text) + " " + tokens.Get(tokens.EndOfName(i+1)).Name() + ")"
	case token.Is("@"):
		return "a variable"
	case token.Is("NEXT", "PREVIOUS") && next.Is("VALUE"):
		return "a sequence"
	case token.Is(bareCalls...), called && (clock.IsClockName(name) || slices.Contains(unstableFunctions, name)),
		called && name == ast.UnixTimestamp && tokens.Get(i+2).Is(")"):
		return strings.ToUpper(name) + "()"
	}
	return ""
}

// enclosingCall returns the token before the brackets that token i is in.
func enclosingCall(tokens sqltext.Tokens, i int) sqltext.Token {
	for depth := 0; i >= 0; i-- {
		switch {
		case tokens[i].Is(")"):
			depth++
		case tokens[i].Is("(") && depth == 0:
			return tokens.Get(i - 1)
		case tokens[i].Is("("):
			depth--
		}
	}
	return sqltext.Token{}
}

// calledAt returns the name of the stored function whose call token i of another names, if it does.
func (a *analysis) calledAt(f *schema.Function, tokens sqltext.Tokens, i int) (_ schema.Name, is bool) {
	token := tokens[i]
	unquoted := func(t sqltext.Token) string { return strings.Trim(t.Name(), `"`) }
	name := strings.ToLower(unquoted(token))
	switch {
	case !tokens.Get(i+1).Is("(") || isSign(token) || token.Is("(", ")", ",", ";") || f.Mode.IsString(token):
	case tokens.Get(i - 1).Is("."):
		return schema.Name{Database: unquoted(tokens.Get(i - 2)), Table: unquoted(token)}, true
	case token.Is(beforeBrackets...) || convertsZone(name):
	case IsPure(name):
		a.noteFunction(name)
	default:
		return schema.Name{Database: f.Name.Database, Table: unquoted(token)}, true
	}
	return schema.Name{}, false
}

// qualifyFunctions gives a database to the stored functions in a view's text. The server quotes their names.
func qualifyFunctions(sql, database string) string {
	var edits []sqltext.Edit
	tokens := sqltext.Tokenize(sql)
	for i, token := range tokens {
		next, after := tokens.Get(i+1), tokens.EndOfCall(i)+1
		namesColumns := tokens.Get(after).Is("AS") && tokens.Get(after+1).Is("(")
		if token.Text[0] == '`' && next.Is("(") && next.Start == token.End() && !tokens.Get(i-1).Is(".") && !namesColumns {
			edits = append(edits, sqltext.Edit{Start: token.Start, End: token.End(), Text: schema.Name{Database: database, Table: token.Name()}.SQL()})
		}
	}
	return sqltext.Apply(sql, edits)
}
