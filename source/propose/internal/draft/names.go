package draft

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// PrestaShop's style is id_product.
	referenceName = regexp.MustCompile(`^(?:fk_)?(.+)_(?:id|uuid|code)$|^(?:id|fk)_(.+)$`)
	// These endings say nothing of what a table holds.
	fillerWords = []string{"entity", "info", "master"}
	irregular   = map[string]string{"people": "person", "children": "child"}
	// prefixedName starts with an abbreviation such as wp or pms.
	prefixedName = regexp.MustCompile(`^([A-Za-z0-9]{1,3})_(.+)$`)
)

// words splits a name, and gives a noun's singular and plural one form, which need not be English.
func words(name string) []string {
	list := strings.FieldsFunc(snake(name), func(r rune) bool { return r == '_' })
	for i, word := range list {
		if singular, ok := irregular[word]; ok {
			word = singular
		}
		if short := strings.TrimRight(word, "es"); len(short) > 1 {
			word = short
		}
		if rest, ok := strings.CutSuffix(word, "y"); ok {
			word = rest + "i"
		}
		list[i] = word
	}
	return list
}

// stemOf returns the words for what a column refers to: brand for brand_id. It is nil for other columns.
func stemOf(column string) []string {
	match := referenceName.FindStringSubmatch(snake(column))
	if match == nil {
		return nil
	}
	return words(match[1] + match[2])
}

// subject returns a table's words without a filler at the end.
func subject(table string) []string {
	list := words(table)
	if n := len(list) - 1; n > 0 && slices.ContainsFunc(fillerWords, func(filler string) bool { return words(filler)[0] == list[n] }) {
		return list[:n]
	}
	return list
}

// noun is the last word of a table's subject, or "".
func noun(table string) string {
	list := append([]string{""}, subject(table)...)
	return list[len(list)-1]
}

// prefixBefore returns the words of a table's name that come before stem, if it ends with stem.
func prefixBefore(table string, stem []string) (prefix []string, ok bool) {
	for _, list := range [][]string{words(table), subject(table)} {
		if n := len(list) - len(stem); n >= 0 && len(stem) > 0 && slices.Equal(list[n:], stem) {
			return list[:n], true
		}
	}
	return nil, false
}

func startsWith(list, prefix []string) bool {
	return len(list) >= len(prefix) && slices.Equal(list[:len(prefix)], prefix)
}

// namedAfter is whether a table's name continues the owner's, as product_images and postmeta do.
func namedAfter(table, owner string) bool {
	return strings.HasPrefix(strings.Join(words(table), "_"), strings.Join(subject(owner), "_"))
}

// namesParent is whether a column of the table is named for a row's parent in a tree.
func namesParent(table, column string) bool {
	list := slices.DeleteFunc(words(column), func(word string) bool { return word == "id" || word == noun(table) })
	return slices.Equal(list, []string{"parent"}) || strings.EqualFold(column, "pid")
}

// namesTable is whether a polymorphic type, such as App\Models\Product, stands for the table.
func namesTable(value, table string) bool {
	prefix, ok := prefixBefore(table, words(value[strings.LastIndexAny(value, `\:./`)+1:]))
	return ok && (len(prefix) == 0 || len(prefix) == 1 && prefixedName.MatchString(table))
}

// withoutPrefix names a field for a table: wp_postmeta is postmeta beside wp_posts.
func withoutPrefix(table, root string) string {
	own, roots := prefixedName.FindStringSubmatch(table), prefixedName.FindStringSubmatch(root)
	if own != nil && roots != nil && own[1] == roots[1] {
		return own[2]
	}
	return table
}

// sharesPrefix is whether two tables' names start with the same word.
func sharesPrefix(a, b string) bool {
	list := words(b)
	return len(list) > 0 && startsWith(words(a), list[:1])
}
