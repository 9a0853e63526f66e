package config

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/tidemark/tidemark/pipeline"
)

func readIndexes(v *value, pipelineName string) map[string]pipeline.Definition {
	indexes := map[string]pipeline.Definition{}
	for _, entry := range v.entries() {
		indexes[entry.key] = readDefinition(entry.section())
	}
	if len(indexes) == 0 {
		v.fail("missing: give at least one index, such as `products: {table: products}`")
	}
	for _, entry := range v.entries() {
		if problem := indexNameProblem(entry.key); problem != "" {
			entry.fail("an index's name %s", problem)
		} else if entry.key == "tidemark-"+pipelineName {
			entry.fail("that is the name of the pipeline's state index; choose another")
		} else if parts := generationName.FindStringSubmatch(entry.key); parts != nil {
			if _, taken := indexes[parts[1]]; taken {
				entry.fail("that is the name of a generation of %s; choose another", parts[1])
			}
		}
	}
	return indexes
}

var generationName = regexp.MustCompile(`^(.+)-\d{6}$`)

// The engines allow 255 bytes, and a generation's number needs some of them.
const maxIndexNameBytes = 240

func indexNameProblem(name string) string {
	switch {
	case name == "" || len(name) > maxIndexNameBytes:
		return "must have 1 to 240 bytes"
	case strings.ContainsAny(name, `\/*?"<>|,#:`) || strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }):
		return `cannot have spaces or any of \ / * ? " < > | , # :`
	case strings.Contains(name, "${"):
		return "cannot come from a variable, which is expanded only in values"
	case name != strings.ToLower(name):
		return "must be in lower case: " + strings.ToLower(name)
	case strings.ContainsAny(name[:1], "-_+."):
		return "cannot start with - _ + or a dot"
	}
	return ""
}

func readDefinition(s *section) pipeline.Definition {
	defer s.close()
	return pipeline.Definition{
		Selection: readSelection(s),
		UpdatedAt: s.get("updated_at").text(),
		ExpiresAt: s.get("expires_at").text(),
		Settings:  canonicalJSON(s.get("settings"), true),
		Mappings:  canonicalJSON(s.get("mappings"), false),
	}
}

func readSelection(s *section) pipeline.Selection {
	columns := s.get("columns")
	selection := pipeline.Selection{
		Table:   s.get("table").required("the table to read"),
		Where:   s.get("where").text(),
		Columns: columns.names(),
		Exclude: s.get("exclude").names(),
	}
	// An empty list must not quietly mean every column.
	if columns.given() && len(selection.Columns) == 0 {
		columns.fail("the list is empty; name some columns, or leave the key out to get all")
	}
	if len(selection.Columns) > 0 && len(selection.Exclude) > 0 {
		s.get("exclude").fail("give columns or exclude, not both")
	}
	selection.Computed = readEach(s.get("computed"), readComputed)
	selection.Include = readEach(s.get("include"), readInclude)
	return selection
}

// readEach reads a mapping whose keys are the user's. It returns nil for none.
func readEach[T any](v *value, read func(*value) T) (all map[string]T) {
	for _, entry := range v.entries() {
		if all == nil {
			all = map[string]T{}
		}
		if strings.TrimSpace(entry.key) == "" {
			v.fail("a name here is empty")
		}
		all[entry.key] = read(entry)
	}
	return all
}

func readComputed(v *value) pipeline.Computed {
	const what = "an SQL expression over the row's columns"
	if v.kind != mapping {
		return pipeline.Computed{SQL: v.required(what + "; inside { }, put one with a comma in quotes")}
	}
	s := v.section()
	defer s.close()
	return pipeline.Computed{SQL: s.get("sql").required(what), Type: s.get("type").text()}
}

func readInclude(v *value) pipeline.Include {
	s := v.section()
	defer s.close()
	include := pipeline.Include{Selection: readSelection(s), Join: readJoin(s.get("join")), Many: s.get("many").flag()}
	if order := s.get("order_by"); order.kind == list {
		include.OrderBy = strings.Join(order.names(), ", ")
	} else {
		include.OrderBy = order.text()
	}
	if through := s.get("through").section(); through.given() {
		defer through.close()
		include.Through = &pipeline.Link{Table: through.get("table").required("the link table"), Join: readJoin(through.get("join"))}
	}
	return include
}

func readJoin(v *value) map[string]string {
	if v.kind != mapping || len(v.children) == 0 {
		v.fail("give {this table's column: the parent's column}, such as {id: brand_id}")
		return nil
	}
	return readEach(v, func(column *value) string { return column.required("the parent's column") })
}
