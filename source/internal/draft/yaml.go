package draft

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/pipeline/config"
	"github.com/tidemark/tidemark/source/internal/schema"
)

func (d *draft) lines() []string {
	lines := []string{"table: " + config.Quote(d.spell(d.root.Name))}
	if cursor := cursorColumn(d.root); cursor != nil {
		lines = append(lines, "updated_at: "+config.Quote(cursor.Name)+"  # when a row last changed; scans and replays go by it")
	}
	if slices.ContainsFunc(d.root.Key.Names(), looksSecret) {
		lines = append(lines, "# Beware: the primary key looks like a secret, and is each document's _id even when excluded.")
	}
	lines = append(lines, filters(d.root, true)...)
	if len(d.includes) == 0 {
		return lines
	}
	if slices.ContainsFunc(d.includes, func(in include) bool { return in.objection == "" }) {
		lines = append(lines, "include:  # from foreign keys; join is {this table's column: the parent's column}")
	} else {
		lines = append(lines, "# include:")
	}
	for _, in := range d.includes {
		prefix := "  "
		if in.objection != "" {
			prefix += "# "
			lines = append(lines, prefix+"Left out: "+strings.Join(strings.Fields(in.objection), " ")+".")
		}
		for _, line := range in.lines() {
			lines = append(lines, prefix+line)
		}
	}
	return lines
}

func filters(t *schema.Table, root bool) (lines []string) {
	if where := notDeleted(t); where != "" {
		lines = append(lines, "# where: "+config.Quote(where)+"  # uncomment to leave out soft-deleted rows")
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
	names := slices.Concat(secrets, unmappable)
	for i, name := range names {
		names[i] = config.Quote(name)
	}
	lines = append(lines, "exclude: ["+strings.Join(names, ", ")+"]  # "+reason)
	return lines
}

// lines is one line, unless the include needs a link table or comments.
func (in include) lines() []string {
	keys := []string{"table: " + config.Quote(in.Table)}
	if link := in.Through; link != nil {
		keys = append(keys, "through: {table: "+config.Quote(link.Table)+", join: "+pairs(link.Join)+"}")
	}
	keys = append(keys, "join: "+pairs(in.Join))
	if in.Many {
		keys = append(keys, "many: true")
	}
	if in.OrderBy != "" {
		keys = append(keys, "order_by: "+config.Quote(in.OrderBy))
	}
	filters := filters(in.table, false)
	if in.Through == nil && filters == nil {
		return []string{config.QuoteKey(in.name) + ": {" + strings.Join(keys, ", ") + "}"}
	}
	lines := []string{config.QuoteKey(in.name) + ":"}
	for _, key := range append(keys, filters...) {
		lines = append(lines, "  "+key)
	}
	return lines
}

func pairs(join map[string]string) string {
	var written []string
	for _, own := range slices.Sorted(maps.Keys(join)) {
		written = append(written, config.QuoteKey(own)+": "+config.Quote(join[own]))
	}
	return "{" + strings.Join(written, ", ") + "}"
}
