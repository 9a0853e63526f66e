package watch

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// matcher says how a column's values in documents relate to one that was logged, or returns "".
type matcher func(*schema.Column) model.Match

// matchOwnValue is for a value that was logged from the very row that documents show.
func matchOwnValue(c *schema.Column) model.Match {
	if c.Kind == schema.Integer {
		return model.MatchInteger
	}
	return model.MatchExact
}

// In these collations, two texts of printable ASCII are equal only if they differ in
// case alone. Others have rules such as v = w.
var foldingCollations = strings.Fields("general_ci unicode_ci unicode_520_ci 0900_ai_ci 0900_as_ci 0900_as_cs uca1400_ai_ci uca1400_as_ci general_nopad_ci")

// matchByCollation is for a value that only equals those of the rows that documents show.
func matchByCollation(c *schema.Column) model.Match {
	_, rules, _ := strings.Cut(c.Collation, "_")
	switch {
	case c.Kind != schema.Text:
		return matchOwnValue(c)
	case rules == "0900_bin" || rules == "nopad_bin":
		return model.MatchExact
	case rules == "bin":
		return model.MatchPadded
	case c.Collation == "latin1_swedish_ci" || slices.Contains(foldingCollations, rules) && (c.Unicode() || c.Charset == "ascii"):
		return model.MatchFolded
	}
	return ""
}

// held finds the documents that show a row of the use whose columns had the values
// of source. It is nil unless they all hold those values where a search can find them.
func (u *Use) held(columns, source schema.Key, match matcher) *Effect {
	var parts []model.KeyField
	var fields []Shown
	below := u.shownBy(columns)
	for i, c := range columns {
		shown, found := u.Shown[c]
		part := model.KeyField{Match: match(c)}
		if !found && below != nil && (below.Join.Integers() || c.Kind == below.Join[i].Own.Kind && c.Collation == below.Join[i].Own.Collation) {
			c = below.Join[i].Own
			shown, found = below.Shown[c]
			part.Match = matchByCollation(c)
		}
		if !found || part.Match == "" {
			return nil
		}
		part.Field = shown.Field
		if c.Kind == schema.Text {
			part.MaxLength = int(c.Length)
		} else if c.Kind == schema.Binary {
			part.MaxLength = 2*int(c.Length) + len("----")
		}
		parts, fields = append(parts, part), append(fields, shown)
	}
	if len(parts) == 1 && parts[0].Match == model.MatchInteger {
		return &Effect{Columns: source, KeySearch: &model.KeySearch{Field: parts[0].Field}}
	}
	return &Effect{Columns: source, KeySearch: &model.KeySearch{Parts: parts}, Reformat: func(encoded string) string {
		values := source.Split(encoded)
		for i := range values {
			if reformat := fields[i].Reformat; reformat != nil {
				values[i] = reformat(values[i])
			}
		}
		list, _ := json.Marshal(values) // strings always encode
		return string(list)
	}}
}

// shownBy returns a use that is joined on the columns, and whose row is in every
// document that a row with a value there makes a difference to.
func (u *Use) shownBy(columns schema.Key) *Use {
	return lists.First(u.children, func(below *Use) bool {
		return slices.Equal(below.Join.Parents(), columns) && below.Shown != nil && (u.Link || below.alwaysShown())
	})
}

// alwaysShown is whether each parent row with a value to join on shows one row
// of the use. Only a foreign key says that the row exists.
func (u *Use) alwaysShown() bool {
	return u.Unfiltered && slices.ContainsFunc(u.Parent.Table.ForeignKeys, func(fk schema.ForeignKey) bool {
		return fk.Parent == u.Table.Name && samePairs(u.Join.Parents(), u.Join.Own(), fk.Columns, u.Table.Lookup(fk.Referenced))
	})
}
