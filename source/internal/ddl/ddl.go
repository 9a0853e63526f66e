// Package ddl says what a statement in the binlog may have done to a table. It
// errs one way: what it cannot show to be harmless may have changed any row.
package ddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's own representation of literals

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Statement is a statement from the binlog.
type Statement struct {
	// text is in UTF-8, and exact unless some of its characters are not known.
	text  string
	exact bool
	// lower is text in lower case, and logged likewise the bytes as they were logged.
	lower, logged string
	database      string
	mode          mysql.SQLMode
	foldNames     bool
	head          head
	kind          kind
	// parsed is nil until it is needed, and if the parser does not know the syntax.
	parsed ast.StmtNode
	tried  bool
}

// Impact is what a statement did to one table.
type Impact struct {
	// Schema is set if the table's definition may have changed.
	Schema bool
	// Rows is set if any row may have changed.
	Rows bool
	// Created is set, with Schema and Rows, if the table is new and empty.
	Created bool
	// Recreated is set if the server may have stored the table anew, under the same definition.
	Recreated bool
	// Repartitioned is set if rows may have moved between its partitions.
	Repartitioned bool
	// Columns are the names, old and new, of the columns that were added,
	// dropped, renamed or redefined.
	Columns []string
	// DropsForeignKey is set if earlier changes may have cascaded by a key that is gone.
	DropsForeignKey bool
	// Unread is set if the statement was not understood, so the catalog should be checked.
	Unread bool

	edits []edit
}

// New classifies a Statement event of the server's.
func New(e *binlog.Event, server *conn.Server) *Statement {
	s := &Statement{database: e.Database, foldNames: server.FoldsNames}
	s.mode = mysql.SQLMode(e.Session.SQLMode & uint64(mysql.ModeANSIQuotes|mysql.ModeNoBackslashEscapes))
	s.text, s.exact = decode(e.Text, e.Session.Collation)
	s.text = asExecuted(s.text, server.MariaDB)
	s.lower, s.logged = strings.ToLower(s.text), strings.ToLower(e.Text)
	s.head = headOf(s.text)
	s.kind = s.head.kind()
	return s
}

// Verb is the statement's first word, in upper case.
func (s *Statement) Verb() string { return strings.ToUpper(s.head.at(0)) }

// ChangesPrivileges reports whether some user may now read more, or less.
func (s *Statement) ChangesPrivileges() bool { return s.kind == privileges }

// MayChangeCatalog reports whether the user may now see other tables, or tables with other definitions.
func (s *Statement) MayChangeCatalog() bool {
	return s.kind != harmless && s.kind != data || s.mentions("view") || s.DefinesFunction()
}

// DefinesFunction reports whether the statement may have created, altered or dropped a stored function.
func (s *Statement) DefinesFunction() bool {
	return s.kind == harmless && s.head.is(0, "create", "alter", "drop") && s.mentions("function")
}

// MayReplaceFunction reports whether the statement may have changed that stored function.
func (s *Statement) MayReplaceFunction(name schema.Name) bool {
	return s.DefinesFunction() && s.mentions(name.Table) && (strings.EqualFold(s.database, name.Database) || s.mentions(name.Database))
}

// MayRedefine reports whether the statement may have created, dropped, emptied or rebuilt some table.
func (s *Statement) MayRedefine() bool {
	return s.kind == definition || s.kind == unknown || s.head.is(0, "optimize")
}

// Counts returns what the statement has added to the server's counts.
func (s *Statement) Counts() (c model.DDLCounts) {
	switch {
	case s.head.is(0, "truncate"):
		c.Truncates = 1
	case !s.head.object().is(0, "table", "tables"):
	case s.head.is(0, "alter"):
		c.Alters = 1
	case s.head.is(0, "drop"):
		c.Drops = 1
	case s.head.is(0, "rename"):
		c.Renames = 1
	}
	return c
}

// MayWrite reports whether the statement may have run a trigger or a function, or written through a view.
// It can then have changed tables that it does not name.
func (s *Statement) MayWrite() bool {
	if s.kind == data || s.kind == unknown {
		return true
	}
	object := s.head.object().skip("temporary")
	return s.head.is(0, "create") && object.is(0, "table") && s.mentions("select")
}

// MayReplace reports whether the statement may have changed a view. It has no columns in the log, so no more need be known.
func (s *Statement) MayReplace(view schema.Name) bool { return s.mentions(view.Table) }

// Impact returns what the statement may have done to a table.
func (s *Statement) Impact(table schema.Name) Impact {
	switch {
	case !strings.EqualFold(s.database, table.Database) && !s.mentions(table.Database):
		return Impact{}
	case s.kind == harmless || s.kind == privileges:
		return Impact{Recreated: s.head.is(0, "optimize") && s.mentions(table.Table)}
	case s.kind == data:
		// A trigger, a view or a function may lead from any table to this one.
		return Impact{Rows: true}
	case s.kind == unknown:
		return Impact{Rows: true, Schema: s.mentions(table.Table), Unread: true}
	case s.head.object().is(0, "database", "schema"):
		return replacedIf(s.dropsDatabase(table.Database))
	case !s.mentions(table.Table):
		return Impact{Unread: !s.exact}
	case s.obscures(table.Table) || s.obscures(table.Database):
		return replacedIf(true)
	}
	switch parsed := s.parse().(type) {
	case *ast.AlterTableStmt:
		return s.alterImpact(parsed, table)
	case *ast.CreateIndexStmt:
		return Impact{Schema: s.names(parsed.Table, table)}
	case *ast.DropIndexStmt:
		return Impact{Schema: s.names(parsed.Table, table)}
	case *ast.CreateTableStmt:
		impact := replacedIf(s.names(parsed.Table, table) && !parsed.IfNotExists || s.merges(parsed.Options, table))
		impact.Created = impact.Rows && parsed.Select == nil && !s.mentions("union")
		return impact
	case *ast.TruncateTableStmt:
		named := s.names(parsed.Table, table)
		return Impact{Rows: named, Recreated: named}
	case *ast.DropTableStmt:
		return replacedIf(slices.ContainsFunc(parsed.Tables, func(name *ast.TableName) bool { return s.names(name, table) }))
	case *ast.RenameTableStmt:
		return replacedIf(slices.ContainsFunc(parsed.TableToTables, func(pair *ast.TableToTable) bool {
			return s.names(pair.OldTable, table) || s.names(pair.NewTable, table)
		}))
	}
	impact := replacedIf(!s.definesAnother(table))
	impact.Unread = true
	return impact
}

func replacedIf(replaced bool) Impact { return Impact{Schema: replaced, Rows: replaced} }

func (s *Statement) dropsDatabase(name string) bool {
	if drop, ok := s.parse().(*ast.DropDatabaseStmt); ok && !s.obscures(name) {
		return s.same(drop.Name.O, name)
	}
	return s.mentions(name)
}

// merges reports whether the options make a MERGE table of table, which gives its rows another name in the log.
func (s *Statement) merges(options []*ast.TableOption, table schema.Name) bool {
	return slices.ContainsFunc(options, func(option *ast.TableOption) bool {
		return slices.ContainsFunc(option.TableNames, func(name *ast.TableName) bool { return s.same(name.Name.O, table.Table) })
	})
}

// definesAnother reports whether the statement can create or alter only another
// table, and has none of the clauses that reach beyond it.
func (s *Statement) definesAnother(table schema.Name) bool {
	defined := s.head.defines()
	another := s.head.createsIfAbsent() || defined != "" && plain(table.Table) && defined != strings.ToLower(table.Table)
	return another && !slices.ContainsFunc([]string{"rename", "exchange", "convert", "union"}, s.mentions)
}

func (s *Statement) parse() ast.StmtNode {
	if !s.tried {
		p := parser.New()
		p.SetSQLMode(s.mode)
		if parsed, err := p.ParseOneStmt(s.text, "", ""); err == nil {
			s.parsed = parsed
		}
		s.tried = true
	}
	return s.parsed
}

// mentions is true whenever the statement may hold name as a word.
func (s *Statement) mentions(name string) bool { return holds(s.lower, name) || s.obscures(name) }

// obscures reports whether the statement may hold name, though its text does not
// show it. A statement that the server wrote is in UTF-8, whatever its event says.
func (s *Statement) obscures(name string) bool {
	return !s.exact && !isASCII(name) || holds(s.logged, name) && !holds(s.lower, name)
}

func (s *Statement) same(a, b string) bool { return a == b || s.foldNames && strings.EqualFold(a, b) }

func (s *Statement) names(name *ast.TableName, table schema.Name) bool {
	if name == nil {
		return false
	}
	database := cmp.Or(name.Schema.O, s.database)
	return s.same(database, table.Database) && s.same(name.Name.O, table.Table)
}
