package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
)

// binding is the entry of a for_each under which a part of the file is read. A nil binding fills in nothing.
type binding struct {
	entry model.Entry
	// literals are the names whose values the file gives as whole numbers, or as true or false.
	literals map[string]bool
	// deferred are the values that were not filled in. See model.Definition.Values.
	deferred map[string]string
}

// with returns a binding that has an inner entry too, and has deferred nothing yet.
func (b *binding) with(inner binding) *binding {
	both := &binding{entry: model.Entry{}, literals: map[string]bool{}}
	if b != nil {
		maps.Copy(both.entry, b.entry)
		maps.Copy(both.literals, b.literals)
	}
	for name, value := range inner.entry {
		both.entry[name], both.literals[name] = value, inner.literals[name]
	}
	return both
}

// deferValue leaves a placeholder as it is, for the plan to fill in.
func (b *binding) deferValue(name, value string) string {
	if b.deferred == nil {
		b.deferred = map[string]string{}
	}
	b.deferred[name] = value
	return "{" + name + "}"
}

var (
	placeholder = regexp.MustCompile(`\{([A-Za-z]\w*)\}`)
	entryName   = regexp.MustCompile(`^[A-Za-z]\w*$`)
	plainName   = regexp.MustCompile(`^[\pL\pN_$]+$`)
	plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	namePart    = regexp.MustCompile(`^[\pL\pN_-]*$`)
	// sqlToken matches a variable's reference, a comment, quoted text, or a word with placeholders in it.
	sqlToken = regexp.MustCompile(`(?s)\$\{\w+#[0-9a-f]+\}|#[^\n]*|--(?:\n|[\x00-\x20][^\n]*)|/\*.*?\*/|` +
		"`(?:[^`]|``)*`|" + `'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*"|(?:[\pL\pN_$]|\{\w+\})+`)
)

// under returns a copy of the value that is read with the binding, and reports its mistakes to f.
func (v *value) under(b *binding, f *file) *value {
	copied := *v
	copied.file, copied.binding, copied.children = f, b, nil
	// YAML reads {lang} without quotes as a mapping.
	if v.kind == mapping && len(v.children) == 1 && !v.children[0].given() && b != nil {
		if _, known := b.entry[v.children[0].key]; known {
			copied.kind, copied.written = scalar, "{"+v.children[0].key+"}"
			return &copied
		}
	}
	keys := map[string]bool{}
	for _, child := range v.children {
		own := child.under(b, f)
		if own.writtenKey == "" {
			own.writtenKey = own.key
		}
		own.key = own.fill(own.writtenKey, asItIs)
		if v.kind == mapping && keys[own.key] {
			own.fail("with the values of for_each, the key %s is given twice; keep one", own.key)
		}
		keys[own.key], copied.children = true, append(copied.children, own)
	}
	return &copied
}

func asItIs(_, value string) string { return value }

// fill replaces the placeholders of the entry's names with what fit makes of their values.
// It makes one pass, so nothing that a value holds is taken for a placeholder.
func (v *value) fill(text string, fit func(name, value string) string) string {
	if v.binding == nil {
		return text
	}
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		name := found[1 : len(found)-1]
		value, known := v.binding.entry[name]
		if !known {
			return found
		}
		if value == nil {
			v.fail("an entry of for_each has no value for %s, or NULL; give each one a value, or leave that entry out", found)
			return ""
		}
		return fit(name, *value)
	})
}

// filled returns a scalar with its variables expanded and its placeholders filled in.
func (v *value) filled(fit func(name, value string) string) string {
	var text strings.Builder
	for _, piece := range v.pieces() {
		if !piece.variable {
			piece.text = v.fill(piece.text, fit)
		}
		text.WriteString(piece.text)
	}
	return text.String()
}

// table reads a table's name. A dot or a backtick in a value must stay a part of the name.
func (v *value) table() string {
	return strings.TrimSpace(v.filled(func(name, value string) string {
		if namePart.MatchString(value) {
			return value
		}
		return v.binding.deferValue(name, value)
	}))
}

// template reads text in which braces name columns, and which without any is a column's name.
func (v *value) template() string {
	text := v.filled(func(name, value string) string {
		if strings.ContainsAny(value, "{}") || strings.TrimSpace(value) != value {
			return v.binding.deferValue(name, value)
		}
		return value
	})
	if !strings.Contains(text, "{") {
		text = v.filled(v.binding.deferValue)
	}
	return strings.TrimSpace(text)
}

// requireNameParts refuses values that would mean something in a path or a regular expression.
func (v *value) requireNameParts() {
	for _, item := range v.items() {
		item.fill(item.written, func(name, value string) string {
			if !namePart.MatchString(value) {
				v.fail("{%s} is %q, and here it can have only letters, digits, _ and -", name, value)
			}
			return value
		})
	}
}

// isLiteral reports whether a scalar is just the placeholder of a number, or of true or false.
func (v *value) isLiteral() bool {
	name := placeholder.FindStringSubmatch(v.written)
	return v.binding != nil && name != nil && name[0] == v.written && v.binding.literals[name[1]]
}

// fillSQL keeps each value inside the string or the name in which its placeholder stands.
func (v *value) fillSQL(sql string) string {
	if v.binding == nil {
		return sql
	}
	return sqlToken.ReplaceAllStringFunc(sql, func(token string) string {
		if strings.ContainsAny(token[:1], "#-/") {
			return token
		}
		v.noteMisspelt(token)
		if quote := token[:1]; strings.ContainsAny(quote, "`'\"") {
			return v.fill(token, func(name, value string) string {
				// What a backslash means, and so where quotes end, depends on the server's sql_mode.
				if !plainName.MatchString(value) && (strings.ContainsAny(value, `\{}`) || strings.Contains(sql, `\`)) {
					return v.binding.deferValue(name, value)
				}
				return strings.ReplaceAll(value, quote, quote+quote)
			})
		}
		return v.fill(token, func(name, value string) string {
			alone := token == "{"+name+"}"
			if plainName.MatchString(value) || alone && plainNumber.MatchString(value) || !alone && value == "" {
				return value
			}
			v.fail("{%s} is %q, and outside quotes it must be a plain name or number; write '{%[1]s}' for text, or put the name in backticks", name, value)
			return ""
		})
	})
}

// noteMisspelt only gives notice, since SQL's own text may have a word in braces.
func (v *value) noteMisspelt(token string) {
	for _, found := range placeholder.FindAllStringSubmatch(token, -1) {
		if _, known := v.binding.entry[found[1]]; known {
			continue
		}
		if near := nearest(found[1], slices.Sorted(maps.Keys(v.binding.entry))); near != "" {
			notice := v.path + ": for_each has no " + found[1] + ", so it does not fill in " + found[0] + "; did you mean {" + near + "}?"
			if !slices.Contains(v.file.notices, notice) {
				v.file.notices = append(v.file.notices, notice)
			}
		}
	}
}
