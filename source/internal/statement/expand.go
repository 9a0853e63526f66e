package statement

import (
	"context"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

const (
	maxBytes     = 256 << 10
	maxBrackets  = 200
	maxTables    = 256
	maxViewDepth = 20
	// renamed is the common table expression that names the columns of a query.
	renamed = "tidemark_renamed"
)

func tooLong(key string) error {
	return model.Mistake(key, "with its views written out, it has more than %d KiB or %d tables", maxBytes>>10, maxTables).Fix("move some of it to includes")
}

// expansion writes each view and common table expression out as a derived table, and
// qualifies each table. Every use of one can then take the batch's keys by itself, and
// MySQL runs the very definition of a view that was analysed.
type expansion struct {
	catalog Catalog
	key     string
	tables  map[schema.Name]*schema.Table
	views   []*schema.Table
	// bare are the tables that the user's own text names without a database.
	bare []string
	// mentions counts the tables, and size the bytes that were written out.
	mentions, size, depth int
}

// environment is what the name of a table means at some place.
type environment struct {
	database string
	named    []*commonTable
}

type commonTable struct {
	name, columns, body string
	// recursive ones stay in their WITH clause. A table is one if it is mentioned while it is open.
	open, recursive bool
	// read is set once a recursive one has been mentioned outside itself.
	read bool
}

func (x *expansion) whole(ctx context.Context, sql, database string) (string, error) {
	sql, err := x.expand(ctx, sql, environment{database: database})
	if err != nil {
		return "", err
	}
	// A derived table is in no database. One that shares its name with another table has its alias already.
	var edits []sqltext.Edit
	tokens := sqltext.Tokenize(sql)
	for i, token := range tokens {
		if tokens.EndOfName(i) != i+4 {
			continue
		}
		if t := x.tables[x.catalog.Canonical(schema.Name{Database: token.Name(), Table: tokens[i+2].Name()})]; t != nil && t.View != nil {
			edits = append(edits, sqltext.Edit{Start: token.Start, End: tokens[i+2].Start})
		}
	}
	return sqltext.Apply(sql, edits), nil
}

func (x *expansion) expand(ctx context.Context, sql string, env environment) (string, error) {
	r := &rewrite{expansion: x, sql: sql, tokens: sqltext.Tokenize(sql)}
	err := r.level(ctx, 0, len(r.tokens), env, false)
	if err == nil {
		err = r.tellNamesakesApart()
	}
	return sqltext.Apply(sql, r.edits), err
}

// rewrite is the expansion of one piece of text.
type rewrite struct {
	*expansion
	sql    string
	tokens sqltext.Tokens
	edits  []sqltext.Edit
	// unaliased are the tables and views that it knows by their own names.
	unaliased []unaliased
}

// clausesAfterFrom start the clauses that can follow a list of tables, in their order.
var clausesAfterFrom = strings.Fields("WHERE GROUP HAVING WINDOW ORDER LIMIT UNION EXCEPT INTERSECT")

// level goes through the tokens between two brackets. They are a list of tables if joined is set.
func (r *rewrite) level(ctx context.Context, first, end int, env environment, joined bool) (err error) {
	selecting, inFrom, atTable := false, joined, joined
	for i := first; i < end && err == nil; i++ {
		switch token, before := r.tokens[i], r.tokens.Get(i-1); {
		case token.Is("("):
			closing := r.tokens.Closing(i)
			err = r.level(ctx, i+1, closing, env, atTable && !r.tokens.Get(i+1).Is("SELECT", "WITH", "VALUES", "TABLE"))
			i, atTable = closing, false
		case before.Is(".", "FOR"), atTable && token.Is("LATERAL"): // a name, or an index hint's FOR JOIN
		case token.Is("WITH") && i == first:
			i, err = r.with(ctx, i, &env)
		case atTable && token.Is("JSON_TABLE") && r.tokens.Get(i+1).Is("("):
			atTable = false
		case atTable:
			i, err = r.table(ctx, i, env)
			atTable = false
		case token.Is("SELECT"):
			selecting, inFrom = true, false
		case token.Is("FROM") && selecting:
			inFrom, atTable = true, true
		case token.Is(",", "JOIN", "STRAIGHT_JOIN"):
			atTable = inFrom
		case token.Is(clausesAfterFrom...):
			inFrom = false
		}
	}
	return err
}

// with adds a WITH clause's names to env, and returns its last token.
func (r *rewrite) with(ctx context.Context, first int, env *environment) (last int, err error) {
	recursive := r.tokens.Get(first + 1).Is("RECURSIVE")
	last = first - 1
	if recursive {
		last++
	}
	var kept []string
	for more := true; more; more = r.tokens.Get(last + 1).Is(",") {
		name := last + 2
		as := r.tokens.EndOfCall(name) + 1
		last = r.tokens.Closing(as + 1)
		if !r.tokens.Get(as).Is("AS") || last == as+1 {
			return first, nil // the parser says what is wrong
		}
		table := &commonTable{name: r.tokens[name].Name(), columns: r.sql[r.tokens[name].End():r.tokens[as].Start], open: true}
		inside := *env
		env.named = append(slices.Clip(env.named), table)
		if recursive {
			inside = *env
		}
		if table.body, err = r.expand(ctx, r.sql[r.tokens[as+1].End():r.tokens[last].Start], inside); err != nil {
			return last, err
		}
		table.open = false
		if table.recursive {
			kept = append(kept, conn.Identifier(table.name)+table.columns+" AS ("+table.body+")")
		}
	}
	edit := sqltext.Edit{Start: r.tokens[first].Start, End: r.tokens[last].End()}
	if kept != nil {
		edit.Text = "WITH RECURSIVE " + strings.Join(kept, ", ")
	}
	r.edits = append(r.edits, edit)
	return last, nil
}

// table rewrites the name at token first, and returns the last token that belongs to it.
func (r *rewrite) table(ctx context.Context, first int, env environment) (last int, _ error) {
	last = r.tokens.EndOfName(first)
	name := schema.Name{Database: env.database, Table: r.tokens[last].Name()}
	r.mentions++
	if r.mentions > maxTables {
		return last, tooLong(r.key)
	}
	if last > first {
		name.Database = r.tokens[first].Name()
	} else if r.tokens[first].Is("DUAL") {
		return last, nil
	}
	for _, common := range slices.Backward(env.named) {
		if last > first || r.catalog.Canonical(schema.Name{Table: common.name}) != r.catalog.Canonical(schema.Name{Table: name.Table}) {
			continue
		}
		common.recursive = common.recursive || common.open
		if common.recursive && common.read && !common.open {
			// Each further mention gets a copy, so that its conditions are the only ones on that copy's rows.
			name := conn.Identifier(common.name)
			return r.derive(first, last, "WITH RECURSIVE "+name+common.columns+" AS ("+common.body+") SELECT * FROM "+name, "")
		} else if common.recursive {
			common.read = !common.open
			return last, nil
		}
		return r.derive(first, last, common.body, common.columns)
	}
	if last == first && r.depth == 0 {
		r.bare = append(r.bare, name.Table)
	}
	t, err := r.load(ctx, name)
	if err != nil {
		return last, err
	}
	if next := r.tokens.Get(last + 1); next.Text == "" || next.Is(wordsAfterTable...) {
		r.unaliased = append(r.unaliased, unaliased{Table: t, edit: len(r.edits)})
	}
	if t.View == nil {
		r.edits = append(r.edits, sqltext.Edit{Start: r.tokens[first].Start, End: r.tokens[last].End(), Text: " " + name.SQL()})
		return last, nil
	}
	r.depth++
	if r.depth > maxViewDepth {
		return last, model.Mistake(r.key, "views nest more than %d deep, or in a loop", maxViewDepth).Fix("simplify %s", name)
	}
	body, err := r.expand(ctx, qualifyFunctions(t.View.Query, name.Database), environment{database: name.Database})
	r.depth--
	if err != nil {
		return last, err
	}
	return r.derive(first, last, body, t.View.Columns)
}

func (x *expansion) load(ctx context.Context, name schema.Name) (*schema.Table, error) {
	if name.Database == "" {
		return nil, model.Mistake(x.key, "no database is named").Fix("end mysql.url with /DATABASE, or write DATABASE.%s", name.Table)
	}
	t, err := x.catalog.Table(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case t.View == nil && t.Missing != nil:
		return nil, model.Mistake(x.key, "%s", t.Missing.Cause).Fix("%s", t.Missing.Fix)
	case t.View != nil && x.tables[t.Name] == nil:
		x.views = append(x.views, t)
	}
	x.tables[t.Name] = t
	return t, nil
}

var wordsAfterTable = append(strings.Fields("JOIN INNER CROSS LEFT RIGHT NATURAL STRAIGHT_JOIN ON USING FOR LOCK USE FORCE IGNORE PARTITION , ) ;"), clausesAfterFrom...)

// derive puts a query in place of a table's name and alias.
func (r *rewrite) derive(first, last int, query, columns string) (int, error) {
	if next := r.tokens.Get(last + 1); next.Is("AS") && last+2 < len(r.tokens) {
		last += 2
	} else if next.Text != "" && !next.Is(wordsAfterTable...) {
		last++
	}
	r.size += len(query)
	if r.size > maxViewDepth*maxBytes {
		return last, tooLong(r.key)
	}
	// Neither the parser nor MariaDB takes a list of names after a derived table.
	if len(sqltext.Tokenize(columns)) > 0 {
		query = "WITH " + renamed + " " + columns + " AS (" + query + ") SELECT * FROM " + renamed
	}
	text := " (" + query + ") AS " + conn.Identifier(r.tokens[last].Name()) + " "
	r.edits = append(r.edits, sqltext.Edit{Start: r.tokens[first].Start, End: r.tokens[last].End(), Text: text})
	return last, nil
}
