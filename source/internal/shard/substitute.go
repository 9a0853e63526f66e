package shard

import (
	"maps"
	"regexp"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// substitution writes a shard's variables into names and SQL. Templates are left to the plan, which tells them from columns.
type substitution struct {
	values map[string]string
	// mode is that in which the SQL is written.
	mode sqltext.Mode
}

var (
	placeholder = regexp.MustCompile(`\{(\w+)\}`)
	word        = regexp.MustCompile(`^[\w$[:^ascii:]]+$`)
)

// definitionOf returns the plain definition of one shard.
func (s source) definitionOf(shard model.Shard, variables substitution) model.Definition {
	d := s.Definition
	d.Tables, d.Servers, d.Select, d.Selection = nil, nil, variables.inSQL(d.Select), variables.inSelection(d.Selection)
	if shard.Table != "" && d.Select == "" {
		d.Table = schema.Name{Database: shard.Database, Table: shard.Table}.SQL()
	}
	return d
}

// FillSQL writes values into SQL that is in no definition.
func FillSQL(sql string, values map[string]string, mode sqltext.Mode) string {
	return substitution{values, mode}.inSQL(sql)
}

func (v substitution) inSelection(s model.Selection) model.Selection {
	s.Table, s.Where = v.inName(s.Table), v.inSQL(s.Where)
	s.Computed, s.Include = v.inComputed(s.Computed), maps.Clone(s.Include)
	for name, i := range s.Include {
		i.Selection, i.OrderBy, i.Key, i.Value = v.inSelection(i.Selection), v.inSQL(i.OrderBy), v.inSQL(i.Key), v.inSQL(i.Value)
		if i.Through != nil {
			link := *i.Through
			link.Table, link.Where, link.OrderBy, link.Computed = v.inName(link.Table), v.inSQL(link.Where), v.inSQL(link.OrderBy), v.inComputed(link.Computed)
			i.Through = &link
		}
		s.Include[name] = i
	}
	return s
}

func (v substitution) inComputed(all map[string]model.Computed) map[string]model.Computed {
	all = maps.Clone(all)
	for name, computed := range all {
		computed.SQL = v.inSQL(computed.SQL)
		all[name] = computed
	}
	return all
}

// replace fills in the placeholders that it knows. escape fits a value to its place.
func (v substitution) replace(text string, escape func(string) string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		if value, known := v.values[found[1:len(found)-1]]; known {
			return escape(value)
		}
		return found
	})
}

func (v substitution) in(text string) string {
	return v.replace(text, func(value string) string { return value })
}

func (v substitution) inName(text string) string {
	if v.in(text) == text {
		return text
	}
	name := schema.ParseName(text, "")
	name.Database, name.Table = v.in(name.Database), v.in(name.Table)
	if name.Database == "" {
		return conn.Identifier(name.Table)
	}
	return name.SQL()
}

// inSQL keeps a variable part of the name or the string that it stands in, whatever its value holds.
func (v substitution) inSQL(sql string) string {
	if v.in(sql) == sql {
		return sql
	}
	var edits []sqltext.Edit
	tokens := v.mode.Tokenize(sql)
	for i := 0; i < len(tokens); i++ {
		token := tokens[i]
		edit := sqltext.Edit{Start: token.Start, End: token.End()}
		switch token.Text[0] {
		case '`', '\'', '"':
			edit.Text = v.replace(token.Text, func(value string) string { return v.mode.Escape(token, value) })
		default:
			for inName(tokens[i]) && inName(tokens.Get(i+1)) && tokens[i+1].Start == edit.End {
				i, edit.End = i+1, tokens[i+1].End()
			}
			edit.Text = sql[edit.Start:edit.End]
			if v.in(edit.Text) != edit.Text {
				edit.Text = conn.Identifier(v.in(edit.Text))
			}
		}
		edits = append(edits, edit)
	}
	return sqltext.Apply(sql, edits)
}

func inName(t sqltext.Token) bool { return t.Is("{", "}") || word.MatchString(t.Text) }
