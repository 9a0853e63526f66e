package limits

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// numbered joins count items, each with its number in place of #.
func numbered(count int, item string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ", ")
}

// The definitions whose size has a limit, each with count of its kind.
const manyFields = "settings: {mapping.total_fields.limit: 5000}, "

func withComputed(count int) string {
	return "{" + manyFields + "table: items, columns: [], computed: {" + numbered(count, "c#: id + #") + "}}"
}

func withSelected(count int) string {
	return "{" + manyFields + "select: 'SELECT id, " + numbered(count-1, "id + # c#") + " FROM items'}"
}

func withIncludes(count int) string {
	return "{table: items, columns: [id], include: {" + numbered(count, "i#: {table: items, join: {id: id}, columns: [id]}") + "}}"
}

func withSources(count int) string {
	return "{sources: [" + numbered(count, "{table: items, columns: [id], id: 's#-{id}'}") + "]}"
}

func withAliases(r *rig.Rig, count int) string {
	return "{table: items, aliases: {" + numbered(count, r.ID+"_a#: {}") + "}}"
}

func TestFilePastALimitIsRefused(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.CreateItems(1)
		const one = "indexes: {items: {table: items}}\n"
		for want, file := range map[string]string{
			"there are 501, and a pipeline may have 500": "indexes: {" + numbered(501, "i#: {table: items}") + "}",
			"2001 columns and computed fields":           "indexes: {items: " + withComputed(2001) + "}",
			"it gives 2001 columns":                      "indexes: {items: " + withSelected(2001) + "}",
			"257 includes":                               "indexes: {items: " + withIncludes(257) + "}",
			"257 sources":                                "indexes: {items: " + withSources(257) + "}",
			"257 aliases":                                "indexes: {items: " + withAliases(r, 257) + "}",
			"65 addresses":                               one + "elasticsearch: {url: [" + numbered(65, "'"+r.SearchURL+"'") + "]}",
		} {
			r.Configure(file)
			r.Answers(2, want, "check")
		}
	})
}
