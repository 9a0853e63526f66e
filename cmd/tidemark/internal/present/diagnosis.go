package present

import (
	"strings"

	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
)

// Answer is all that the page and the command explain say of one document.
type Answer struct {
	ID string `json:"id"`
	model.Diagnosis
	Headline Headline `json:"headline"`
	Explanation
	// Error repeats why a side could not be read, where callers of HTTP expect it.
	Error string `json:"error,omitempty"`
}

// Diagnose adds to what Explain says of the comparison why there is no document, or no second side.
func Diagnose(found model.Diagnosis, status pipeline.Status, alias, id string) Answer {
	a := Answer{ID: id, Diagnosis: found}
	if found.Absence != nil {
		a.Explanation = WhyAbsent(*found.Absence, alias)
	}
	if found.Verdict == model.Unknown {
		a.explainOneSide(status, alias)
		return a
	}
	comparison := found.Inspection
	comparison.Filter = "" // the details have it
	compared := Explain(comparison, status, alias, id)
	a.Headline = compared.Headline
	switch {
	case found.Absence == nil && found.Verdict == "expired":
		a.Next = "if it should be found, give the row a later time in the field that `expires_at` names"
	case found.Absence == nil:
		a.Why, a.Next = compared.Why, compared.Next
	case found.Differs():
		a.Why, a.Next = sentences(strings.TrimSuffix(compared.Why, ".")+".", a.Why), compared.Next
	case len(found.Absence.Exclusions) > 0:
		a.Headline.Text = "This row is filtered out"
	}
	return a
}

// explainOneSide says why a side is missing, and what the other has.
func (a *Answer) explainOneSide(status pipeline.Status, alias string) {
	var unread []Detail
	var part cause.Part
	var text string
	if a.IndexError != "" {
		unread, part, text = append(unread, Detail{"Reading the index gave:", a.IndexError}), cause.Cluster, "The index cannot be read, so this is MySQL's side alone"
	}
	if a.MySQLError != "" {
		unread, part, text = append(unread, Detail{"Reading MySQL gave:", a.MySQLError}), cause.MySQL, "MySQL cannot be read, so this is the index's side alone"
	}
	switch {
	case len(unread) > 1:
		text = "Neither side can be read"
	case a.Reason != "":
		a.Why = "MySQL's document cannot be built: " + a.Reason + "."
	case a.MySQLError != "" && len(a.Fields) == 0:
		a.Why = "The index has no such document."
	case a.Absence == nil && len(a.Fields) == 0:
		a.Why = "MySQL gives no field for it, as when a document has expired."
	}
	if a.ByFile && a.MySQLError == "" {
		a.Why = sentences("This goes by the file's definition, which may not be the one in use.", a.Why)
	}
	a.Headline, a.Details, a.Error = Headline{cause.Critical, text}, append(a.Details, unread...), sentences(a.MySQLError, a.IndexError)
	a.Next = "put that right, and look again; `tidemark check` tests each server and names the fix"
	if c, found := lists.Find(status.Causes, func(c cause.Cause) bool { return c.Severity == cause.Critical && c.Part == part && c.Concerns(alias) }); found {
		a.Next = c.Next
	}
}

func sentences(first, second string) string { return strings.TrimSpace(first + " " + second) }
