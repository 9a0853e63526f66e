package present

import (
	"strings"

	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
)

// LookUp is an inspection with what it means.
type LookUp struct {
	ID string `json:"id"`
	model.Inspection
	Headline Headline `json:"headline"`
	// Why and Next are empty where there is nothing to explain, or to do.
	Why  string `json:"why,omitempty"`
	Next string `json:"next,omitempty"`
}

// Explain says why a document is as it was found, and what fixes it.
func Explain(found model.Inspection, status pipeline.Status, alias, id string) LookUp {
	l := LookUp{ID: id, Inspection: found}
	difference, wrong := map[model.DifferenceKind]string{
		model.Missing:  "The index lacks this document",
		model.Outdated: "The index differs from MySQL",
		model.Orphaned: "The index has this document, and should not",
	}[model.DifferenceKind(found.Verdict)]
	if found.Filter != "" {
		l.Why = "MySQL has the row, but the definition leaves it out by `" + found.Filter + "`. "
	}
	retry := "fix the row or the mapping, then run `tidemark failures retry " + alias + "`"
	held, isHeld := delay(status, alias)
	switch {
	case found.Reason != "":
		l.Headline, l.Why = Headline{cause.Warning, "This document cannot be built as it should be"}, found.Reason
		l.Next = "fix the row or the definition"
		if found.Failure != "" {
			l.Next = retry
		}
	case wrong && found.Failure != "":
		l.Headline, l.Why, l.Next = Headline{cause.Warning, "The last write of this document was rejected"}, found.Failure, retry
	case wrong && isHeld:
		l.Headline, l.Why, l.Next = Headline{cause.Warning, difference}, l.Why+"Its change may be held up: "+held.Detail, held.Next
	case wrong:
		l.Headline = Headline{cause.Warning, difference}
		l.Why += "Nothing holds changes up. Unless the row changed a moment ago, someone else wrote to the index, or the change could not be seen."
		l.Next = "compare again; if it stays, run `tidemark verify " + alias + " --repair`"
	case found.Filter != "":
		l.Headline, l.Next = Headline{cause.Notice, "This row is filtered out"}, "to index it, change the row, or change the definition and run `tidemark rebuild "+alias+"`"
	case found.VectorPending:
		l.Headline, l.Why = Headline{cause.Pending, "This document waits for its vector"}, "Its other fields equal MySQL. Until the model answers, it keeps the vector of its earlier text, if it had one."
	case found.VectorRefused:
		l.Headline, l.Why = Headline{cause.Warning, "The model refused this document's text"}, strings.TrimSuffix("Its other fields equal MySQL, but "+found.Failure, ", but ")
		l.Next = "change the text, or put the model right and run `tidemark failures retry " + alias + "`"
	case found.Verdict == "expired":
		l.Headline = Headline{cause.Notice, "This document has expired, so the alias hides it"}
	case found.Verdict == "absent":
		l.Headline, l.Why = Headline{cause.Notice, "Neither side has this document"}, "No row gives this ID, or the definition's own SQL or ingest pipeline leaves it out."
	default:
		l.Headline.Text = "The index equals MySQL"
	}
	return l
}
