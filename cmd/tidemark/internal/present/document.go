package present

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
)

// LookUp is all that the page and the command explain say of one document.
type LookUp struct {
	ID string `json:"id"`
	model.Inspection
	Headline Headline `json:"headline"`
	Explanation
	// Error repeats why a side could not be read, where callers of HTTP expect it.
	Error string `json:"error,omitempty"`
}

// Explain says why a document is as it was found, and what fixes it.
func Explain(found model.Inspection, status pipeline.Status, alias, id string) LookUp {
	l := LookUp{ID: id, Inspection: found}
	if found.Absence != nil {
		l.Explanation = WhyAbsent(*found.Absence, alias)
	}
	switch {
	case found.Verdict == model.Unknown:
		l.explainOneSide(status, alias)
	case found.VectorRefused && found.Reason != "" && !slices.ContainsFunc(found.Fields, func(f model.InspectedField) bool { return f.Differs }):
		l.Headline, l.Why = Headline{cause.Warning, "The model refused this document's text"}, "Its other fields equal MySQL, but "+found.Reason
		l.Next = "change the text, or put the model right and run `tidemark failures retry " + alias + "`"
	case found.Reason != "", found.Differs():
		whyAbsent := l.Why
		l.explainFault(status, alias)
		if found.Absence != nil {
			l.Why = sentences(strings.TrimSuffix(l.Why, ".")+".", whyAbsent)
		}
	case found.Absence != nil && len(found.Absence.Exclusions) > 0:
		l.Headline = Headline{cause.Notice, "This row is filtered out"}
	case found.Verdict == "absent":
		l.Headline = Headline{cause.Notice, "Neither side has this document"}
	case found.Verdict == "expired":
		l.Headline = Headline{cause.Notice, "This document has expired, so the alias hides it"}
		l.Next = "if it should be found, give the row a later time in the field that `expires_at` names"
	case found.VectorPending:
		l.Headline = Headline{cause.Pending, "This document waits for its vector"}
		l.Why = "Its other fields equal MySQL. Until the model answers, it keeps the vector of its earlier text, if it had one."
	default:
		l.Headline.Text = "The index equals MySQL"
	}
	return l
}

// explainFault is for a document that cannot be built, or that differs.
func (l *LookUp) explainFault(status pipeline.Status, alias string) {
	l.Headline = Headline{cause.Warning, map[model.DifferenceKind]string{
		model.Missing:  "The index lacks this document",
		model.Outdated: "The index differs from MySQL",
		model.Orphaned: "The index has this document, and should not",
	}[model.DifferenceKind(l.Verdict)]}
	retry := "fix the row or the mapping, then run `tidemark failures retry " + alias + "`"
	held, isHeld := delay(status, alias)
	switch {
	case l.Reason != "":
		l.Headline.Text, l.Why, l.Next = "This document cannot be built as it should be", l.Reason, "fix the row or the definition"
		if l.Failure != "" {
			l.Next = retry
		}
	case l.Failure != "":
		l.Headline.Text, l.Why, l.Next = "The last write of this document was rejected", l.Failure, retry
	case isHeld:
		l.Why, l.Next = "Its change may be held up: "+held.Detail, held.Next
	default:
		l.Why = "Nothing holds changes up. Unless the row changed a moment ago, someone else wrote to the index, or the change could not be seen."
		l.Next = "compare again; if it stays, run `tidemark verify " + alias + " --repair`"
	}
}

// explainOneSide says why a side is missing, and what the other has.
func (l *LookUp) explainOneSide(status pipeline.Status, alias string) {
	var unread []Detail
	var part cause.Part
	var text string
	if l.IndexError != "" {
		unread, part, text = append(unread, Detail{"Reading the index gave:", l.IndexError}), cause.Cluster, "The index cannot be read, so this is MySQL's side alone"
	}
	if l.MySQLError != "" {
		unread, part, text = append(unread, Detail{"Reading MySQL gave:", l.MySQLError}), cause.MySQL, "MySQL cannot be read, so this is the index's side alone"
	}
	switch {
	case len(unread) > 1:
		text = "Neither side can be read"
	case l.Reason != "":
		l.Why = "MySQL's document cannot be built: " + l.Reason + "."
	case l.MySQLError != "" && len(l.Fields) == 0:
		l.Why = "The index has no such document."
	case l.Absence == nil && len(l.Fields) == 0:
		l.Why = "MySQL gives no field for it, as when a document has expired."
	}
	if l.ByFile && l.MySQLError == "" {
		l.Why = sentences("This goes by the file's definition, which may not be the one in use.", l.Why)
	}
	l.Headline, l.Details, l.Error = Headline{cause.Critical, text}, append(l.Details, unread...), sentences(l.MySQLError, l.IndexError)
	l.Next = "put that right, and look again; `tidemark check` tests each server and names the fix"
	if c, found := lists.Find(status.Causes, func(c cause.Cause) bool { return c.Severity == cause.Critical && c.Part == part && c.Concerns(alias) }); found {
		l.Next = c.Next
	}
}

func sentences(first, second string) string { return strings.TrimSpace(first + " " + second) }
