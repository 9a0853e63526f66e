package ddl

import (
	"strings"

	"github.com/pingcap/tidb/pkg/parser/mysql"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// RenamedColumns returns the table of an ALTER TABLE, and the columns that it renames. It reads
// tokens, because the parser lacks some column types. CHANGE and RENAME are reserved words.
func (s *Statement) RenamedColumns() (table schema.Name, renamed []model.RenamedColumn) {
	if !s.head.is(0, "alter") || !s.head.object().is(0, "table") {
		return table, nil
	}
	text := s.text
	if s.mode&mysql.ModeNoBackslashEscapes != 0 {
		text = strings.ReplaceAll(text, `\`, `\\`)
	}
	tokens := sqltext.Tokenize(text)
	first := afterIfExists(tokens, tokens.Find(0, "TABLE")+1)
	last := tokens.EndOfName(first)
	table = schema.Name{Database: s.database, Table: nameOf(tokens.Get(last))}
	if last > first {
		table.Database = nameOf(tokens.Get(first))
	}
	for i := tokens.Find(last+1, "CHANGE", "RENAME"); i < len(tokens); i = tokens.Find(i+1, "CHANGE", "RENAME") {
		from, distance := i+1, 1
		if tokens.Get(from).Is("COLUMN") {
			from++
		} else if !tokens[i].Is("CHANGE") { // it renames the table or an index
			continue
		}
		if tokens[i].Is("RENAME") {
			distance++ // for TO
		}
		from = afterIfExists(tokens, from)
		column := model.RenamedColumn{From: nameOf(tokens.Get(from)), To: nameOf(tokens.Get(from + distance))}
		if !strings.EqualFold(column.From, column.To) {
			renamed = append(renamed, column)
		}
	}
	return table, renamed
}

func afterIfExists(tokens sqltext.Tokens, i int) int {
	if tokens.Get(i).Is("IF") {
		return i + 2
	}
	return i
}

// nameOf also reads a name in ANSI quotes.
func nameOf(t sqltext.Token) string {
	if len(t.Text) > 1 && t.Text[0] == '"' {
		return strings.ReplaceAll(t.Text[1:len(t.Text)-1], `""`, `"`)
	}
	return t.Name()
}
