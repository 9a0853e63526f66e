package present

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
)

const tablesNamed = 3

// Explanation says why a document is as it is. Why and Next are empty where there is nothing to explain, or to do.
type Explanation struct {
	Why     string   `json:"why,omitempty"`
	Details []Detail `json:"details,omitempty"`
	Next    string   `json:"next,omitempty"`
}

// Detail is a sentence and the text that it introduces. That is kept apart, since SQL may have backticks of its own.
type Detail struct {
	Text  string `json:"text"`
	Quote string `json:"quote"`
}

// WhyAbsent words why MySQL gives an index no document.
func WhyAbsent(a model.Absence, alias string) (e Explanation) {
	switch {
	case len(a.Exclusions) > 0:
		e = whyLeftOut(a, alias)
	case a.Table != "" && a.Error == "":
		e.Why, e.Next = "MySQL has the row in "+a.Table+", and no part of the definition was seen to leave it out.", "look again, since it may have just changed"
	case a.Table != "":
		e.Why = "MySQL has the row in " + a.Table + ", but gives no document for it."
	case a.OtherID != "":
		e.Why, e.Next = "No row has just this ID.", "look that one up"
		e.Details = []Detail{{"MySQL has one that is spelled otherwise:", a.OtherID}}
	case len(a.Searched) > 0:
		e.Why, e.Next = "No row of "+someOf(a.Searched)+" has this ID.", "check the ID and the index; if the row was deleted, there is nothing to do"
	case len(a.IDForms) > 0:
		e.Why, e.Next = "No row could have this ID.", "write it as the index does"
		for _, form := range a.IDForms {
			e.Details = append(e.Details, Detail{"IDs have the form:", form})
		}
	default:
		e.Why = "MySQL gives no document for this ID."
	}
	if a.Error != "" {
		e.Details = append(e.Details, Detail{"The search for a reason ended early:", a.Error})
	}
	if e.Next == "" {
		e.Next = "look again, or run the SQL that `tidemark preview " + alias + " ID --explain` prints"
	}
	return e
}

func someOf(tables []string) string {
	if more := len(tables) - tablesNamed; more > 0 {
		return strings.Join(tables[:tablesNamed], ", ") + " or " + plural.Of(more, "other table")
	}
	return strings.Join(tables, " or ")
}

func whyLeftOut(a model.Absence, alias string) (e Explanation) {
	if a.Exclusions[0].Kind == model.Dropped {
		return Explanation{Why: "MySQL gives this document, and the index's ingest pipeline drops it.", Next: "to index it, change the row or the pipeline's drop processor"}
	}
	e.Why = "MySQL has the row in " + a.Table + ", but the definition leaves it out."
	var ofData, ofDefinition []string
	for _, x := range a.Exclusions {
		text, data, definition := "It fails this condition of `"+x.Key+"`:", "change the data so that it passes", "change the condition"
		switch {
		case x.Kind == model.FailsHaving:
			text = "It fails this condition of HAVING in `" + x.Key + "`:"
		case x.Kind == model.LacksJoinedRow && strings.HasSuffix(x.Key, ".join"):
			text, data, definition = "A required include finds no row by `"+x.Key+"`:", "add the row that is missing", "remove `required`"
		case x.Kind == model.LacksJoinedRow:
			text, data, definition = "This join of `"+x.Key+"` finds no row for it:", "add the row that is missing", "make that a LEFT JOIN"
		case strings.Contains(x.Key, "include."):
			text = "No row of a required include passes this condition of `" + x.Key + "`:"
		}
		e.Details = append(e.Details, Detail{text, x.SQL})
		if x.After != "" {
			e.Details = append(e.Details, Detail{"That was tried on the rows that pass:", x.After})
		}
		if !slices.Contains(ofDefinition, definition) {
			ofData, ofDefinition = append(ofData, data), append(ofDefinition, definition)
		}
	}
	e.Next = "if it should be indexed, " + strings.Join(slices.Compact(ofData), " and ") + "; or " + strings.Join(ofDefinition, " and ") + ", then run `tidemark rebuild " + alias + "`"
	return e
}
