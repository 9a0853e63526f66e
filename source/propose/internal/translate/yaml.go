package translate

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/pipeline/config"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/propose/internal/draft"
)

// Comments returns notes as lines of YAML.
func Comments(notes []string) []string {
	return lists.Map(notes, func(note string) string { return "# " + draft.Comment(note) })
}

// Lines returns the index's entry under indexes. One that is not carried over is all comments.
func (x *Index) Lines() (lines []string) {
	margin := ""
	for _, obstacle := range x.Obstacles {
		lines, margin = append(lines, "# Left out: "+draft.Comment(obstacle)+"."), "# "
	}
	lines = append(lines, margin+config.QuoteKey(x.Name)+":")
	for _, line := range append(Comments(x.Notes), x.keys()...) {
		lines = append(lines, margin+"  "+line)
	}
	return lines
}

func (x *Index) keys() []string {
	lines := x.sourceKeys()
	if x.sources != nil {
		lines = append(lines, "sources:")
	}
	for _, source := range x.sources {
		margin := "  - "
		for _, comment := range Comments(source.Notes) {
			lines = append(lines, "  "+comment)
		}
		for _, line := range source.sourceKeys() {
			lines, margin = append(lines, margin+line), "    "
		}
	}
	if name := x.definition.IngestPipeline; name != "" {
		lines = append(lines, "ingest_pipeline: "+config.Quote(name))
	}
	if len(x.mapped) > 0 {
		lines = append(lines, "mappings:", "  properties:")
	}
	for _, name := range slices.Sorted(maps.Keys(x.mapped)) {
		parameters := "type: " + x.mapped[name].Type
		for parent, children := range x.mapped[name].Relations {
			parameters += ", relations: {" + config.QuoteKey(parent) + ": " + draft.List(children) + "}"
		}
		lines = append(lines, "    "+config.QuoteKey(name)+": {"+parameters+"}")
	}
	return lines
}

// sourceKeys returns the keys that build documents.
func (x *Index) sourceKeys() (lines []string) {
	d := x.defined()
	add := func(key, value string) {
		if value != "" {
			lines = append(lines, key+": "+config.Quote(value))
		}
	}
	add("table", d.Table)
	if x.SQL != "" {
		lines = selectLines(x.SQL)
	}
	if d.Tables != nil {
		lines = append(lines, "tables: "+draft.List(d.Tables))
	}
	add("where", d.Where)
	add("id", d.ID)
	add("routing", d.Routing)
	add("updated_at", d.UpdatedAt)
	if d.Columns != nil || d.NoColumns {
		lines = append(lines, "columns: "+draft.List(d.Columns)+"  # only these, spelled as here")
	} else if d.Exclude != nil {
		lines = append(lines, "exclude: "+draft.List(d.Exclude))
	}
	if len(d.Computed) > 0 {
		lines = append(lines, "computed:")
	}
	for _, name := range slices.Sorted(maps.Keys(d.Computed)) {
		add("  "+config.QuoteKey(name), d.Computed[name].SQL)
	}
	if len(d.Fields) > 0 {
		lines = append(lines, "fields:")
	}
	for _, name := range slices.Sorted(maps.Keys(d.Fields)) {
		form := "as: " + d.Fields[name].As
		if separator := d.Fields[name].Split; separator != "" {
			form = "split: " + config.Quote(separator)
		}
		if d.Fields[name].NullIfInvalid {
			form += ", null_if_invalid: true"
		}
		lines = append(lines, "  "+config.QuoteKey(name)+": {"+form+"}")
	}
	return lines
}

var indentation = regexp.MustCompile(`\n([ \t]*)\S`)

func selectLines(sql string) []string {
	if strings.ContainsFunc(sql, func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsGraphic(r) }) {
		return []string{"select: " + strconv.Quote(sql)}
	}
	// Inside a string, the spaces that start a line are part of the value.
	spanning := slices.ContainsFunc(sqltext.Tokenize(sql), func(t sqltext.Token) bool { return strings.Contains(t.Text, "\n") })
	if margins := indentation.FindAllStringSubmatch(sql, -1); margins != nil && !spanning {
		least := slices.MinFunc(margins, func(a, b []string) int { return len(a[1]) - len(b[1]) })
		sql = strings.ReplaceAll(sql, "\n"+least[1], "\n")
	}
	lines := []string{"select: |"}
	for line := range strings.SplitSeq(strings.TrimSpace(sql), "\n") {
		lines = append(lines, "  "+line)
	}
	return lines
}
