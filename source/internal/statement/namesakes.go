package statement

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// unaliased is a table or a view without an alias, and the number of the edit that replaces its name.
type unaliased struct {
	*schema.Table
	edit int
}

// tellNamesakesApart gives a view an alias of its own if only its database tells it from another table. As a derived table it has none.
func (r *rewrite) tellNamesakesApart() error {
	for _, view := range r.unaliased {
		isNamesake := func(other unaliased) bool { return other.Name.Table == view.Name.Table && other.Name != view.Name }
		if view.View == nil || !slices.ContainsFunc(r.unaliased, isNamesake) {
			continue
		}
		alias := conn.Identifier(view.Name.String())
		edits, byNameAlone := r.requalify(view.Name, alias)
		if edits == nil {
			continue
		} else if byNameAlone {
			return model.Mistake(r.key, "%s is a view, and some of its columns are named with the database and some without", view.Name).Fix("give it an alias")
		}
		derived := &r.edits[view.edit]
		derived.Text = derived.Text[:strings.LastIndex(derived.Text, ") AS `")] + ") AS " + alias + " "
		r.edits = append(r.edits, edits...)
	}
	return nil
}

// requalify returns the edits that put an alias in place of a table's full name before its
// columns, and whether some column has only the table's own name before it.
func (r *rewrite) requalify(table schema.Name, alias string) (edits []sqltext.Edit, byNameAlone bool) {
	for i, token := range r.tokens {
		switch last := r.tokens.EndOfName(i); {
		case r.tokens.Get(i - 1).Is("."):
		case last == i+4 && r.catalog.Canonical(schema.Name{Database: token.Name(), Table: r.tokens[i+2].Name()}) == table:
			edits = append(edits, sqltext.Edit{Start: token.Start, End: r.tokens[i+2].End(), Text: " " + alias})
		case last == i+2 && r.catalog.Canonical(schema.Name{Table: token.Name()}).Table == table.Table:
			byNameAlone = true
		}
	}
	return edits, byNameAlone
}
