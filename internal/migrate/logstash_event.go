package migrate

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// event follows what the filters do to every row of one input.
type event struct {
	Index
	// constants are the fields that are the same for all rows. Pipelines tell their inputs apart by them and by tags.
	constants map[string]string
	tags      []string
	// unsureTags is set once a filter may have tagged only some rows.
	unsureTags bool
	// failureTags are those that a filter gives the rows on which it fails, besides Logstash's own.
	failureTags []string
}

// visit calls use for each plugin that the event may reach. doubt is the line of a
// condition on the way that depends on the row, or 0.
func (e *event) visit(items []*item, doubt int, use func(p *plugin, doubt int)) {
items:
	for _, it := range items {
		if it.Plugin != nil {
			use(it.Plugin, doubt)
			continue
		}
		doubt := doubt
		for _, b := range it.Branches {
			switch e.holds(b.Condition) {
			case always:
				e.visit(b.Items, doubt, use)
				continue items
			case maybe:
				doubt = cmp.Or(doubt, b.Pos.Line)
				e.visit(b.Items, doubt, use)
			}
		}
		e.visit(it.Else, doubt, use)
	}
}

// truth is ordered so that min is "and" and max is "or".
type truth int

const (
	never truth = iota
	maybe
	always
)

func certain(is bool) truth {
	if is {
		return always
	}
	return never
}

func (e *event) holds(tokens []string) truth {
	depth, and, or := 0, -1, -1
	for i, token := range tokens {
		switch {
		case token == "(" || token == "[":
			depth++
		case token == ")" || token == "]":
			depth--
		case depth == 0 && (token == "xor" || token == "nand"):
			return maybe
		case depth == 0 && token == "and":
			and = i
		case depth == 0 && token == "or":
			or = i
		}
	}
	switch last := len(tokens) - 1; {
	case last < 1:
		return maybe
	case or >= 0:
		return max(e.holds(tokens[:or]), e.holds(tokens[or+1:]))
	case and >= 0:
		return min(e.holds(tokens[:and]), e.holds(tokens[and+1:]))
	case tokens[0] == "!" && tokens[1] == "(":
		return always - e.holds(tokens[1:])
	case tokens[0] == "(" && tokens[last] == ")":
		return e.holds(tokens[1:last])
	}
	return e.compares(strings.Join(tokens, ""))
}

// These match a condition without its spaces.
var (
	fieldTest = regexp.MustCompile(`^((?:\[[^\]"']+\])+)(?:(==|!=)(` + stringToken + `)|(in|notin)\[((?:(?:` + stringToken + `),?){2,})\])$`)
	tagTest   = regexp.MustCompile(`^(` + stringToken + `)(in|notin)\[tags\]$`)
	aString   = regexp.MustCompile(stringToken)
)

const stringToken = `"[^"$]*"|'[^'$]*'`

func (e *event) compares(condition string) truth {
	if test := tagTest.FindStringSubmatch(condition); test != nil && !e.unsureTags {
		tag := unquote(test[1])
		tagged := slices.Contains(e.tags, tag)
		if !tagged && (strings.HasPrefix(tag, "_") || slices.Contains(e.failureTags, tag)) {
			return maybe
		}
		e.AssumesNoTags = e.AssumesNoTags || !tagged
		return certain(tagged == (test[2] == "in"))
	}
	if test := fieldTest.FindStringSubmatch(condition); test != nil {
		if value, known := e.constant(fieldName(test[1])); known {
			found := slices.ContainsFunc(aString.FindAllString(test[3]+test[5], -1), func(token string) bool { return unquote(token) == value })
			return certain(found == (test[2] == "==" || test[4] == "in"))
		}
	}
	return maybe
}

// constant returns a field's value if all rows have the same, and records that the translation relies on that.
func (e *event) constant(field string) (string, bool) {
	value, known := e.constants[field]
	if known && !slices.Contains(e.Assumed, field) {
		e.Assumed = append(e.Assumed, field)
	}
	return value, known
}

// fieldName reads a field reference such as [a]. A nested one keeps its inner brackets.
func fieldName(written string) string {
	if inner, ok := strings.CutPrefix(written, "[@metadata]"); ok {
		return Unwritten + fieldName(inner)
	}
	return strings.TrimSuffix(strings.TrimPrefix(written, "["), "]")
}

// fill puts the constants into a template, and gives its other fields their plain names.
func (e *event) fill(template string) string {
	return Reference.ReplaceAllStringFunc(template, func(match string) string {
		name := fieldName(match[2 : len(match)-1])
		if value, known := e.constant(name); known {
			return value
		}
		return reference(name)
	})
}
