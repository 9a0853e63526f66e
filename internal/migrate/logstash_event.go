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
		return certain(slices.Contains(e.tags, unquote(test[1])) == (test[2] == "in"))
	}
	if test := fieldTest.FindStringSubmatch(condition); test != nil {
		if value, known := e.constants[fieldName(test[1])]; known {
			found := slices.ContainsFunc(aString.FindAllString(test[3]+test[5], -1), func(token string) bool { return unquote(token) == value })
			return certain(found == (test[2] == "==" || test[4] == "in"))
		}
	}
	return maybe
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
		if value, known := e.constants[name]; known {
			return value
		}
		return reference(name)
	})
}

func (e *event) filter(p *plugin, doubt int) {
	switch {
	case p.is("drop", "aggregate", "split", "clone"):
		e.Obstacles.Add("the %s filter at line %d changed which rows became documents; do that in the statement", p.Name, p.Pos.Line)
	case doubt == 0 && p.is("mutate"):
		e.mutate(p)
		return
	case doubt == 0 && p.is("json") && p.text("target") != "":
		source, target := fieldName(p.text("source")), fieldName(p.text("target"))
		e.move(p, Copy, source, target)
		e.step(ParseJSON, target, "")
		e.decorate(p)
		p.omitOthers(&e.Notes, "source target skip_on_invalid_json "+decorations)
		return
	case doubt != 0:
		e.Notes.Omit("the %s filter at line %d, which ran for only some rows", p.Name, p.Pos.Line)
	default:
		e.Notes.Omit("the %s filter at line %d", p.Name, p.Pos.Line)
	}
	e.unsureTags = e.unsureTags || p.is("ruby") || p.tokens("add_tag", "remove_tag") != nil
	for _, token := range p.tokens("add_field", "remove_field", "replace", "update", "rename", "copy", "target") {
		delete(e.constants, fieldName(unquote(token)))
	}
}

const decorations = "add_field remove_field add_tag remove_tag"

// mutate applies the operations in Logstash's fixed order, not the file's.
func (e *event) mutate(p *plugin) {
	for _, pair := range p.pairs("rename") {
		e.move(p, Rename, fieldName(pair[0]), fieldName(pair[1]))
	}
	for _, pair := range p.pairs("replace") {
		e.add(p, fieldName(pair[0]), pair[1], true)
	}
	for _, pair := range p.pairs("convert") {
		if pair[1] == "boolean" {
			e.step(Boolean, fieldName(pair[0]), "")
		} else {
			e.Notes.Omit("the conversion of %s at line %d; use CAST in the statement", pair[0], p.Pos.Line)
		}
	}
	for _, pair := range p.pairs("split") {
		e.step(Split, fieldName(pair[0]), pair[1])
	}
	for _, pair := range p.pairs("copy") {
		e.move(p, Copy, fieldName(pair[0]), fieldName(pair[1]))
	}
	e.decorate(p)
	p.omitOthers(&e.Notes, "rename replace convert split copy "+decorations)
}

func nested(field string) bool {
	return strings.Contains(field, "][") && !strings.HasPrefix(field, Unwritten) || Reference.MatchString(field)
}

func (e *event) move(p *plugin, action Action, from, to string) {
	if nested(from) || nested(to) {
		e.Notes.Omit("the move of %s at line %d, since a name in it is nested or varies", from, p.Pos.Line)
		return
	}
	value, known := e.constants[from]
	if delete(e.constants, to); action == Rename {
		delete(e.constants, from)
	}
	if e.step(action, from, to); known {
		e.constants[to] = value
	}
}

func (e *event) add(p *plugin, field, template string, replace bool) {
	template = e.fill(template)
	if nested(field) || !strings.HasPrefix(field, Unwritten) && (Reference.MatchString(template) || secretName.MatchString(field) || strings.Contains(template, "@")) {
		delete(e.constants, field)
		e.Notes.Omit("the value that %s gets at line %d; add it under computed", field, p.Pos.Line)
		return
	}
	if replace {
		e.step(Remove, field, "")
	}
	e.set(field, template)
}

func (e *event) set(field, template string) {
	e.step(Set, field, template)
	if e.constants[field] = template; Reference.MatchString(template) {
		delete(e.constants, field)
	}
}

// decorate applies the options that all plugins share.
func (e *event) decorate(p *plugin) {
	for _, pair := range p.pairs("add_field") {
		e.add(p, fieldName(pair[0]), pair[1], false)
	}
	for _, written := range p.list("remove_field") {
		if field := fieldName(written); nested(field) {
			e.Notes.Omit("the removal of %s at line %d", written, p.Pos.Line)
		} else {
			e.step(Remove, field, "")
			delete(e.constants, field)
		}
	}
	e.tags = slices.DeleteFunc(append(e.tags, p.list("add_tag")...), func(tag string) bool { return slices.Contains(p.list("remove_tag"), tag) })
	if p.tokens("tags", "add_tag") != nil {
		e.Notes.Omit("the tags that line %d adds to documents", p.Pos.Line)
	}
}
