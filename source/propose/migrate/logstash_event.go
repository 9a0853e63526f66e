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
	// reformed are the fields whose type or spelling a filter changed in a way that is not translated.
	// They may be indexed, but their columns do not tell what a later condition or template saw.
	reformed []string
}

// reach says which rows get to a plugin.
type reach struct {
	when *Condition
	// line is that of the first condition on the way that depends on the row, or 0.
	line int
}

// visit calls use for each plugin that the event may reach.
func (e *event) visit(items []*item, outer reach, use func(*plugin, reach)) {
	if outer.when == never {
		return
	}
	for _, it := range items {
		if it.Plugin != nil {
			use(it.Plugin, outer)
			continue
		}
		rest := outer
		for _, b := range it.Branches {
			if rest.when == never {
				break
			}
			condition := e.parse(b.Condition)
			if condition != always && condition != never {
				rest.line = cmp.Or(rest.line, b.Pos.Line)
			}
			e.visit(b.Items, reach{and(rest.when, condition), rest.line}, use)
			rest.when = and(rest.when, not(condition))
		}
		e.visit(it.Else, rest, use)
	}
}

// parse reads a condition, and decides the parts that are the same for all rows.
func (e *event) parse(tokens []string) *Condition {
	depth, lastAnd, lastOr := 0, -1, -1
	for i, token := range tokens {
		switch {
		case token == "(" || token == "[":
			depth++
		case token == ")" || token == "]":
			depth--
		case depth == 0 && (token == "xor" || token == "nand"):
			return unknown
		case depth == 0 && token == "and":
			lastAnd = i
		case depth == 0 && token == "or":
			lastOr = i
		}
	}
	switch last := len(tokens) - 1; {
	case last < 1:
		return unknown
	case lastOr >= 0:
		return or(e.parse(tokens[:lastOr]), e.parse(tokens[lastOr+1:]))
	case lastAnd >= 0:
		return and(e.parse(tokens[:lastAnd]), e.parse(tokens[lastAnd+1:]))
	case tokens[0] == "!" && (tokens[1] == "(" || onlyField.MatchString(strings.Join(tokens[1:], ""))):
		return not(e.parse(tokens[1:]))
	case tokens[0] == "(" && tokens[last] == ")":
		return e.parse(tokens[1:last])
	}
	return e.compares(strings.Join(tokens, ""))
}

// These match a condition without its spaces.
var (
	onlyField  = regexp.MustCompile(`^` + fieldToken + `$`)
	comparison = regexp.MustCompile(`^(` + fieldToken + `)([=!<>]=|[<>])(` + valueToken + `)$`)
	mirrored   = regexp.MustCompile(`^(` + valueToken + `)([=!]=)(` + fieldToken + `)$`)
	listTest   = regexp.MustCompile(`^(` + fieldToken + `)(in|notin)\[((?:` + valueToken + `)(?:,(?:` + valueToken + `))+),?\]$`)
	partTest   = regexp.MustCompile(`^(` + stringToken + `)(in|notin)(` + fieldToken + `)$`)
	aValue     = regexp.MustCompile(valueToken)
)

const (
	fieldToken  = `(?:\[[^\]"',]+\])+`
	stringToken = `"[^"$]*"|'[^'$]*'`
	valueToken  = stringToken + `|-?\d+(?:\.\d*)?`
)

func (e *event) compares(condition string) *Condition {
	condition = mirrored.ReplaceAllString(condition, "$3$2$1")
	found, negated := unknown, false
	if onlyField.MatchString(condition) {
		found = e.test(condition, Truthy, "")
	} else if test := comparison.FindStringSubmatch(condition); test != nil {
		found, negated = e.test(test[1], Operator(strings.Replace(test[2], "!", "=", 1)), test[3]), test[2] == "!="
	} else if test := listTest.FindStringSubmatch(condition); test != nil {
		found, negated = never, test[2] == "notin"
		for _, value := range aValue.FindAllString(test[3], -1) {
			found = or(found, e.test(test[1], Equal, value))
		}
	} else if test := partTest.FindStringSubmatch(condition); test != nil {
		found, negated = e.test(test[3], Contains, test[1]), test[2] == "notin"
	}
	if negated {
		return not(found)
	}
	return found
}

// test takes a field and a value as they are written.
func (e *event) test(written string, operator Operator, token string) *Condition {
	field, value := fieldName(written), unquote(token)
	if field == "tags" && operator == Contains {
		return e.tagged(value)
	}
	if operator == Equal && quoted(token) {
		if constant, known := e.constant(field); known {
			return certain(constant == value)
		}
	}
	if field == "tags" || nested(field) || slices.Contains(e.reformed, field) || token != "" && secretName.MatchString(field) {
		return unknown
	}
	return &Condition{Operator: operator, Field: field, Value: value, Number: !quoted(token)}
}

func (e *event) tagged(tag string) *Condition {
	tagged := slices.Contains(e.tags, tag)
	if e.unsureTags || !tagged && (strings.HasPrefix(tag, "_") || slices.Contains(e.failureTags, tag)) {
		return unknown
	}
	e.AssumesNoTags = e.AssumesNoTags || !tagged
	return certain(tagged)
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
