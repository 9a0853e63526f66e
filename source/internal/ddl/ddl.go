// Package ddl says what a statement in the binlog may have done to a table. It
// errs one way: what it cannot show to be harmless may have changed any row.
package ddl

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's own representation of literals

	"github.com/tidemark/tidemark/source/internal/schema"
)

// Statement is a statement from the binlog.
type Statement struct {
	text, database string
	foldNames      bool
	verb           string
	harmless       bool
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
	// Columns are the names, old and new, of the columns that were added,
	// dropped, renamed or redefined.
	Columns []string
	// DropsForeignKey is set if earlier changes may have cascaded by a key that is gone.
	DropsForeignKey bool

	edits []edit
}

var (
	leadingComments = regexp.MustCompile(`^(\s|/\*[^!M](?s:.*?)\*/|/\*M?!\d*|(#|-- ).*\n)*`)
	// These change no row and no table's definition.
	harmlessStart = regexp.MustCompile(`(?i)^(SAVEPOINT|ROLLBACK|RELEASE|GRANT|REVOKE|FLUSH|ANALYZE|OPTIMIZE|SET\s+(PASSWORD|DEFAULT\s+ROLE)|` +
		`(CREATE|ALTER)\s+(DATABASE|SCHEMA|INSTANCE)|` +
		`(CREATE|ALTER|DROP|RENAME)\s+(OR\s+REPLACE\s+)?(ALGORITHM|DEFINER|USER|ROLE|VIEW|TRIGGER|PROCEDURE|FUNCTION|EVENT|TEMPORARY))\b`)
	alterIgnore = regexp.MustCompile(`(?i)^ALTER\s+(ONLINE\s+)?IGNORE\b`)
)

// New classifies a statement that ran with a default database.
func New(text, database string, foldNames bool) *Statement {
	start := text[len(leadingComments.FindString(text)):]
	verb := start
	if end := strings.IndexFunc(start, func(r rune) bool { return !unicode.IsLetter(r) }); end >= 0 {
		verb = start[:end]
	}
	return &Statement{text: text, database: database, foldNames: foldNames, verb: strings.ToUpper(verb), harmless: harmlessStart.MatchString(start)}
}

// Verb is the statement's first word, in upper case.
func (s *Statement) Verb() string { return s.verb }

// ChangesRows reports whether the statement stands in the log in place of its rows.
func (s *Statement) ChangesRows() bool {
	return !s.harmless && !slices.Contains([]string{"ALTER", "CREATE", "DROP", "RENAME", "TRUNCATE", "REPAIR", "IMPORT"}, s.verb)
}

// Impact returns what the statement may have done to a table.
func (s *Statement) Impact(table schema.Name) Impact {
	switch {
	case s.harmless || !strings.EqualFold(s.database, table.Database) && !s.mentions(table.Database):
		return Impact{}
	case s.ChangesRows():
		// A trigger, a view or a function may lead from any table to this one.
		return Impact{Rows: true, Schema: s.verb == "SET" && s.mentions(table.Table)}
	case !s.mentions(table.Table) && !s.mentions(table.Database):
		return Impact{}
	}
	replaced := false
	switch parsed := s.parse().(type) {
	case *ast.AlterTableStmt:
		return s.alterImpact(parsed, table)
	case *ast.CreateIndexStmt:
		return Impact{Schema: s.names(parsed.Table, table)}
	case *ast.DropIndexStmt:
		return Impact{Schema: s.names(parsed.Table, table)}
	case *ast.CreateTableStmt:
		replaced = s.names(parsed.Table, table) && !parsed.IfNotExists
	case *ast.TruncateTableStmt:
		return Impact{Rows: s.names(parsed.Table, table)}
	case *ast.DropTableStmt:
		replaced = slices.ContainsFunc(parsed.Tables, func(name *ast.TableName) bool { return s.names(name, table) })
	case *ast.RenameTableStmt:
		replaced = slices.ContainsFunc(parsed.TableToTables, func(pair *ast.TableToTable) bool {
			return s.names(pair.OldTable, table) || s.names(pair.NewTable, table)
		})
	case *ast.DropDatabaseStmt:
		replaced = s.same(parsed.Name.O, table.Database)
	default:
		replaced = s.mentions(table.Table) || s.mentions("DATABASE") || s.mentions("SCHEMA")
	}
	return Impact{Schema: replaced, Rows: replaced}
}

func (s *Statement) parse() ast.StmtNode {
	// The session's sql_mode is not known here.
	for _, mode := range []mysql.SQLMode{0, mysql.ModeANSIQuotes} {
		if s.tried || !utf8.ValidString(s.text) {
			break
		}
		p := parser.New()
		p.SetSQLMode(mode)
		if parsed, err := p.ParseOneStmt(s.text, "", ""); err == nil {
			s.parsed, s.tried = parsed, true
		}
	}
	s.tried = true
	return s.parsed
}

// mentions is true whenever the text may hold name as a word.
func (s *Statement) mentions(name string) bool {
	if strings.ContainsAny(name, "`\"") || !utf8.ValidString(s.text) && len(name) != utf8.RuneCountInString(name) {
		return true
	}
	inWord := func(r rune) bool { return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	text, name := strings.ToLower(s.text), strings.ToLower(name)
	for from := 0; from < len(text); from++ {
		at := strings.Index(text[from:], name)
		if at < 0 {
			break
		}
		from += at
		before, _ := utf8.DecodeLastRuneInString(text[:from])
		after, _ := utf8.DecodeRuneInString(text[from+len(name):])
		if !inWord(before) && !inWord(after) {
			return true
		}
	}
	return false
}

func (s *Statement) same(a, b string) bool { return a == b || s.foldNames && strings.EqualFold(a, b) }

func (s *Statement) names(name *ast.TableName, table schema.Name) bool {
	if name == nil {
		return false
	}
	database := name.Schema.O
	if database == "" {
		database = s.database
	}
	return s.same(database, table.Database) && s.same(name.Name.O, table.Table)
}
