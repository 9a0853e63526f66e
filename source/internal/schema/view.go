package schema

import (
	"slices"

	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// View is what a view stands for.
type View struct {
	Query string
	// Columns is the list of names in brackets, if the view has one.
	Columns string
}

// parseView reads the answer to SHOW CREATE VIEW.
func parseView(definition string) *View {
	tokens := sqltext.Tokenize(definition)
	view := tokens.Find(0, "VIEW")
	as := tokens.Find(view, "AS")
	if as+1 >= len(tokens) {
		return nil
	}
	end := len(tokens)
	if tokens[end-1].Is("OPTION") { // WITH CASCADED CHECK OPTION
		end -= 4
	}
	return &View{
		Query:   definition[tokens[as+1].Start:tokens[max(as+1, end-1)].End()],
		Columns: definition[tokens[tokens.EndOfName(view+1)].End():tokens[as].Start],
	}
}

// Result returns a table that stands for a query's result. The columns of key are among its columns.
func Result(name Name, columns []*Column, key Key, unique bool) *Table {
	t := &Table{Name: name, Columns: columns, Layout: columns, Key: key, Transactional: true}
	if unique {
		t.Indexes = []Index{{Unique: true, Columns: slices.Clone(key)}}
	}
	return t
}

// As returns the column as a query's result has it.
func (c Column) As(name string) *Column {
	c.Name, c.Invisible, c.Generation, c.restated = name, false, "", ""
	return &c
}
