package draft

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/pipeline/config"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Lines returns the definition as commented YAML. polled is whether changes will be found by their time.
func (d *Draft) Lines(polled bool) []string {
	lines := []string{"table: " + config.Quote(d.formatName(d.root.Name))}
	if cursor := cursorColumn(d.root); cursor != nil {
		line := "updated_at: " + config.Quote(cursor.Name) + "  # when a row last changed; replays and polling go by it"
		if !polled && d.root.OrderedBy(cursor) == "" {
			line = "# " + line + " once it has an index"
		}
		lines = append(lines, line)
	}
	if slices.ContainsFunc(d.root.Key.Names(), looksSecret) {
		lines = append(lines, "# Beware: the primary key looks like a secret, and is each document's _id even when excluded.")
	}
	lines = append(lines, filters(d.root, true, "")...)
	var includes []entry
	forms := lists.Map(uuidColumns(d.root, nil), func(name string) entry { return uuidForm(name, false) })
	for _, in := range d.includes {
		includes = append(includes, entry{in.lines(), in.objection != "", in.objection})
		if in.Value != "" {
			continue
		}
		for _, name := range uuidColumns(in.table, in.Columns) {
			forms = append(forms, uuidForm(in.name+"."+name, in.objection != ""))
		}
	}
	return slices.Concat(lines,
		section("include:  # join is {this table's column: the parent's column}", includes),
		section("fields:  # or hex, or uuid_swapped for UUID_TO_BIN(x, 1)", forms))
}

// entry is one key of a mapping.
type entry struct {
	lines     []string
	commented bool
	reason    string
}

func uuidForm(path string, commented bool) entry {
	return entry{lines: []string{config.QuoteKey(path) + ": {as: uuid}"}, commented: commented}
}

func section(heading string, entries []entry) []string {
	if len(entries) == 0 {
		return nil
	}
	if !slices.ContainsFunc(entries, func(e entry) bool { return !e.commented }) {
		heading = "# " + heading
	}
	lines := []string{heading}
	for _, e := range entries {
		prefix := "  "
		if e.commented {
			prefix += "# "
		}
		if e.reason != "" {
			lines = append(lines, prefix+"Left out: "+Comment(e.reason)+".")
		}
		for _, line := range e.lines {
			lines = append(lines, prefix+line)
		}
	}
	return lines
}

// Comment makes one printable line of text, so that none of it is read as YAML.
func Comment(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// filters returns a table's where and exclude. where is what it must match in any case.
func filters(t *schema.Table, root bool, where string) (lines []string) {
	if where != "" {
		lines = append(lines, "where: "+quoteSQL(where))
	}
	if live := notDeleted(t); live != "" && where != "" {
		lines[0] += "  # add AND " + live + " to leave out soft-deleted rows"
	} else if live != "" {
		lines = append(lines, "# where: "+quoteSQL(live)+"  # uncomment to leave out soft-deleted rows")
	}
	secrets, unmappable := secretColumns(t), unmappableColumns(t, root)
	reason := "these look like secrets"
	switch {
	case secrets == nil && unmappable == nil:
		return lines
	case secrets == nil:
		reason = "the cluster refuses these names; `computed` can rename them"
	case unmappable != nil:
		reason += ", or have names that the cluster refuses"
	}
	return append(lines, "exclude: "+List(slices.Concat(secrets, unmappable))+"  # "+reason)
}

// lines is one line, unless the include needs a link table, SQL or comments.
func (in include) lines() []string {
	var keys, more []string
	add := func(key, value string) {
		if value != "" {
			keys = append(keys, key+": "+config.Quote(value))
		}
	}
	add("table", in.Table)
	if link := in.Through; link != nil {
		keys = append(keys, "through:", "  table: "+config.Quote(link.Table), "  join: "+pairs(link.Join))
		if link.Where != "" {
			keys = append(keys, "  where: "+quoteSQL(link.Where))
		}
		add("  order_by", link.OrderBy)
	}
	keys = append(keys, "join: "+pairs(in.Join))
	if in.Ancestors != nil {
		keys = append(keys, "ancestors: "+pairs(in.Ancestors), "columns: "+List(in.Columns))
	}
	if in.Many {
		keys = append(keys, "many: true")
	}
	add("order_by", in.OrderBy)
	add("key", in.Key)
	add("value", in.Value)
	if in.showsEveryColumn() {
		more = filters(in.table, false, in.Where)
	} else if in.Where != "" {
		more = []string{"where: " + quoteSQL(in.Where)}
	}
	name, note := config.QuoteKey(in.name)+":", ""
	if in.guessed && in.objection == "" {
		note = "  # guessed from names"
	}
	if in.Through == nil && more == nil {
		return []string{name + " {" + strings.Join(keys, ", ") + "}" + note}
	}
	lines := []string{name + note}
	for _, key := range append(keys, more...) {
		lines = append(lines, "  "+key)
	}
	return lines
}

// quoteSQL is for a value on a line of its own, where SQL's quotes and backslashes can stay as they are.
func quoteSQL(sql string) string {
	written, err := yaml.Marshal(sql)
	if err == nil && string(written) == sql+"\n" && !strings.Contains(sql, "${") {
		return sql
	}
	return config.Quote(sql)
}

// List writes names as a YAML list on one line.
func List(names []string) string {
	return "[" + strings.Join(lists.Map(names, config.Quote), ", ") + "]"
}

func pairs(join map[string]string) string {
	written := lists.Map(slices.Sorted(maps.Keys(join)), func(own string) string { return config.QuoteKey(own) + ": " + config.Quote(join[own]) })
	return "{" + strings.Join(written, ", ") + "}"
}
