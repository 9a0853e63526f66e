package source

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/internal/statement"
)

var placeholder = regexp.MustCompile(`\{\w+\}`)

// CheckText says what is wrong with the definitions' SQL on any schema. It asks no server.
func (d *Database) CheckText(indexes map[string]model.Definition) (findings []model.Finding) {
	for _, alias := range slices.Sorted(maps.Keys(indexes)) {
		findings = append(findings, d.checkText(alias, indexes[alias])...)
	}
	return model.Tolerate(findings...)
}

func (d *Database) checkText(alias string, written model.Definition) (findings []model.Finding) {
	subject, values := "indexes."+alias, d.endpoints[0].options.Variables
	definition, err := values.Expand(alias, written)
	if err != nil {
		return []model.Finding{unchecked(subject, err)}
	}
	hider, seen := values.HiderFor(written), "its tables and columns were not checked"
	definition.MapSQL(func(key, sql string) string {
		seen = "its SQL parses, but its tables and columns were not checked"
		if mistake, wrong := errors.AsType[*model.ConfigError](textMistake(subject+"."+key, sql)); wrong {
			found := mistake.Finding()
			found.Seen = hider.Text(found.Seen)
			findings = append(findings, found)
		}
		return sql
	})
	if findings == nil {
		return []model.Finding{model.NewFinding(model.Unchecked, subject, seen, "run the check again once MySQL answers")}
	}
	slices.SortFunc(findings, func(a, b model.Finding) int { return strings.Compare(a.Subject, b.Subject) })
	return findings
}

// textMistake returns nil if some server could take the SQL. Only the server knows its sql_mode, and
// whether a placeholder stands for a name or a number.
func textMistake(key, sql string) (first error) {
	for _, mode := range []sqltext.Mode{"", sqltext.ANSIQuotes, sqltext.NoBackslashEscapes, "IGNORE_SPACE"} {
		for _, value := range []string{"x", "1"} {
			err := checkSQL(&statement.Analyser{Mode: mode, MariaDB: true}, key, placeholder.ReplaceAllString(sql, value))
			if err == nil {
				return nil
			}
			first = cmp.Or(first, err)
		}
	}
	return first
}

var computedKey = regexp.MustCompile(`\.computed\.[^.]+$`)

func checkSQL(analyser *statement.Analyser, key, sql string) error {
	switch last := key[strings.LastIndex(key, ".")+1:]; {
	case computedKey.MatchString(key):
	case last == "select":
		return analyser.CheckStatement(key, sql)
	case last == "order_by":
		return analyser.CheckExpression(key, sql, statement.Order)
	case (last == "key" || last == "value") && !strings.Contains(sql, "("): // it may be any column's name
		return nil
	}
	return analyser.CheckExpression(key, sql, statement.Value)
}
