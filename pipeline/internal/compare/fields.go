package compare

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
)

const (
	// Keys that come from data have no end. Fields past maxCountedFields are counted together, as otherFields.
	maxCountedFields = 500
	otherFields      = "*"

	samplesOfEachField = 3
	maxSampleBytes     = 200
)

var arrayPosition = regexp.MustCompile(`\[\d+\]`)

// countFields adds a stale document to the count of each field in which it differs.
func (r rules) countFields(report *model.Report, d model.Difference, want model.Document, stored model.Stored) {
	find := func(path string) int {
		return slices.IndexFunc(report.Fields, func(f model.FieldReport) bool { return f.Path == path })
	}
	overflowed := false
	for _, path := range d.Fields {
		counted := path
		if len(report.Fields) >= maxCountedFields && find(path) < 0 {
			counted = otherFields
			if overflowed {
				continue
			}
			overflowed = true
		}
		at := find(counted)
		if at < 0 {
			at, report.Fields = len(report.Fields), append(report.Fields, model.FieldReport{Path: counted})
		}
		field := &report.Fields[at]
		field.Count++
		if field.Count <= samplesOfEachField {
			field.Samples = append(field.Samples, r.sample(d.ID, path, want, stored))
		}
	}
}

// sample gives the first values at or below a path that differ.
func (r rules) sample(id, path string, want model.Document, stored model.Stored) model.FieldSample {
	for _, leaf := range r.inspect(want, stored).Fields {
		if plain := arrayPosition.ReplaceAllString(leaf.Path, ""); leaf.Differs && (plain == path || strings.HasPrefix(plain, path+".")) {
			return model.FieldSample{ID: id, MySQL: clip(leaf.MySQL), Index: clip(leaf.Index)}
		}
	}
	return model.FieldSample{ID: id}
}

func clip(text string) string {
	if len(text) <= maxSampleBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxSampleBytes], "") + "…"
}

func sortFields(report *model.Report) {
	slices.SortFunc(report.Fields, func(a, b model.FieldReport) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Path, b.Path))
	})
}
