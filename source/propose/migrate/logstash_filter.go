package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A filter may be there to hide data. So each is translated, or is known only to add
// fields, or marks the fields that it changed with Alter, or is an obstacle.

const decorations = "add_field remove_field add_tag remove_tag"

// filter follows one filter.
func (e *event) filter(p *plugin, rows reach) {
	doubt := rows.line
	if unset := p.unsetVariable(); unset != "" {
		e.Obstacles.Add("the %s filter at line %d needs the variable %s; set it, and run init again", p.Name, p.Pos.Line, unset)
	}
	e.failureTags = append(e.failureTags, p.list("tag_on_failure")...)
	source, target := fieldName(p.text("source")), fieldName(p.text("target"))
	switch {
	case p.is("drop") && doubt != 0 && p.others(decorations) == nil && rows.when.translatable():
		e.keep(not(rows.when), p.place())
		return
	case p.is("drop", "aggregate", "split", "clone"):
		e.Obstacles.Add("the %s filter at line %d changed which rows became documents; do that in the statement", p.Name, p.Pos.Line)
	case doubt == 0 && p.is("mutate"):
		e.mutate(p)
		return
	case doubt == 0 && p.is("prune") && e.prune(p):
		e.decorate(p)
		return
	case doubt == 0 && p.is("json") && target != "":
		e.move(p, Copy, source, target)
		e.step(ParseJSON, target, "")
		e.decorate(p)
		p.omitOthers(&e.Notes, "source target skip_on_invalid_json "+decorations)
		return
	case p.is("mutate"):
		e.mutateSomeRows(p)
	case p.is("date"):
		if match := p.list("match"); len(match) == 0 || fieldName(match[0]) != target {
			e.alter(p, cmp.Or(target, "@timestamp"))
		}
		e.reform(target)
	case p.is("geoip", "useragent", "json", "uuid") && target != "":
		e.alter(p, target)
	case p.is("geoip"):
		e.alter(p, "geoip")
	case p.is("grok", "sleep"):
		e.alter(p, p.list("overwrite")...)
		for _, capture := range grokCapture.FindAllStringSubmatch(strings.Join(p.list("match"), " "), -1) {
			e.reform(capture[1])
		}
	default:
		e.mayHide(p)
	}
	e.passOver(p, doubt)
}

// grokCapture matches the name of a field that a pattern adds to.
var grokCapture = regexp.MustCompile(`(?:%\{\w+:|\(\?<)([^:}>]+)`)

// passOver notes a filter that is not translated, and follows the options that all filters share.
func (e *event) passOver(p *plugin, doubt int) {
	if doubt != 0 {
		e.Notes.Omit("the %s filter at line %d, which ran for only some rows", p.Name, p.Pos.Line)
		e.alter(p, p.list("remove_field")...)
	} else {
		e.Notes.Omit("the %s filter at line %d", p.Name, p.Pos.Line)
		e.removeFields(p)
	}
	e.unsureTags = e.unsureTags || p.is("ruby") || p.tokens("add_tag", "remove_tag") != nil
	for _, pair := range p.pairs("add_field") {
		delete(e.constants, fieldName(pair[0]))
		e.reform(pair[0])
	}
}

func (x *Index) keep(when *Condition, chosenBy string) {
	x.Steps = append(slices.Clip(x.Steps), Step{Action: Keep, When: when, Argument: chosenBy})
}

func (e *event) reform(fields ...string) {
	for _, written := range fields {
		delete(e.constants, fieldName(written))
		e.reformed = append(e.reformed, fieldName(written))
	}
}

// reformPlainly follows the plainMutations.
func (e *event) reformPlainly(p *plugin) {
	e.reform(slices.Concat(p.list("uppercase"), p.list("capitalize"), p.list("lowercase"), p.list("strip"),
		p.firsts("coerce", 2), p.firsts("join", 2), p.firsts("merge", 2))...)
}

func (e *event) mayHide(p *plugin) {
	e.Obstacles.Add("the %s filter at line %d may have hidden data; do the same in the statement, or if it hid none, take it out and run init again",
		p.Name, p.Pos.Line)
}

// alter marks fields whose values the filter changed or removed in a way that is not translated.
func (e *event) alter(p *plugin, fields ...string) {
	for _, written := range fields {
		field := fieldName(written)
		if Reference.MatchString(field) {
			e.mayHide(p)
			continue
		}
		delete(e.constants, field)
		outermost, _, _ := strings.Cut(field, "][")
		e.step(Alter, outermost, p.place())
	}
}

func (p *plugin) place() string { return fmt.Sprintf("the %s filter at line %d", p.Name, p.Pos.Line) }

const (
	mutations = "rename replace convert split copy update gsub "
	// These change a value's form, and hide nothing.
	plainMutations = "coerce uppercase capitalize lowercase strip join merge tag_on_failure "
)

// mutate applies the operations in Logstash's fixed order, not the file's.
func (e *event) mutate(p *plugin) {
	for _, pair := range p.pairs("rename") {
		e.move(p, Rename, fieldName(pair[0]), fieldName(pair[1]))
	}
	e.alter(p, p.firsts("update", 2)...)
	for _, pair := range p.pairs("replace") {
		e.add(p, Replace, fieldName(pair[0]), e.fill(pair[1]))
	}
	for _, pair := range p.pairs("convert") {
		e.convert(p, fieldName(pair[0]), pair[1])
	}
	e.alter(p, p.firsts("gsub", 3)...)
	e.reformPlainly(p)
	for _, pair := range p.pairs("split") {
		e.step(Split, fieldName(pair[0]), pair[1])
	}
	for _, pair := range p.pairs("copy") {
		e.move(p, Copy, fieldName(pair[0]), fieldName(pair[1]))
	}
	e.decorate(p)
	p.omitOthers(&e.Notes, mutations+decorations)
	if p.others(mutations+plainMutations+decorations) != nil {
		e.mayHide(p)
	}
}

func (e *event) mutateSomeRows(p *plugin) {
	e.reformPlainly(p)
	e.reform(slices.Concat(p.firsts("convert", 2), p.firsts("split", 2))...)
	e.alter(p, slices.Concat(p.list("rename"), p.firsts("update", 2), p.firsts("replace", 2), p.firsts("gsub", 3))...)
	for _, pair := range p.pairs("copy") {
		e.alter(p, pair[1])
	}
	for _, pair := range p.pairs("convert") {
		if strings.HasPrefix(pair[1], "integer") {
			e.step(Truncate, fieldName(pair[0]), p.place())
		}
	}
	if p.others(mutations+plainMutations+decorations) != nil {
		e.mayHide(p)
	}
}

func (e *event) convert(p *plugin, field, kind string) {
	if kind == "boolean" {
		e.step(Boolean, field, "")
		return
	}
	if strings.HasPrefix(kind, "integer") {
		e.step(Truncate, field, p.place())
	}
	e.reform(field)
	e.Notes.Omit("the conversion of %s at line %d; use CAST in the statement", field, p.Pos.Line)
}

// portablePattern matches the regular expressions that mean the same in Ruby and in Go.
var portablePattern = regexp.MustCompile(`^(?:[\w\s@^$|()*+?.,{}%-]|\\[dwAz\W]|\[\^?[\w.}-]+\])+$`)

// prune translates the filter if it goes by names alone, and reports whether it did.
func (e *event) prune(p *plugin) bool {
	if p.others("whitelist_names blacklist_names interpolate "+decorations) != nil || p.text("interpolate") == "true" {
		return false
	}
	for _, list := range []struct {
		setting string
		action  Action
	}{{"whitelist_names", KeepMatching}, {"blacklist_names", RemoveMatching}} {
		patterns := p.list(list.setting)
		if patterns == nil {
			continue
		}
		names, err := regexp.Compile(strings.Join(patterns, "|"))
		if err != nil || slices.ContainsFunc(patterns, func(pattern string) bool { return !portablePattern.MatchString(pattern) }) {
			return false
		}
		step := Step{Action: list.action, Names: names}
		e.Steps = append(e.Steps, step)
		maps.DeleteFunc(e.constants, func(field, _ string) bool { return step.Prunes(field) })
		if step.Prunes("tags") {
			e.tags = nil
		}
	}
	return true
}

func nested(field string) bool {
	return strings.Contains(field, "][") && !strings.HasPrefix(field, Unwritten) || Reference.MatchString(field)
}

func (e *event) move(p *plugin, action Action, from, to string) {
	if nested(from) || nested(to) {
		e.Notes.Omit("the move of %s at line %d, since a name in it is nested or varies", from, p.Pos.Line)
		if action == Rename {
			e.remove(p, from)
		}
		e.alter(p, to)
		return
	}
	value, known := e.constant(from)
	delete(e.constants, to)
	if action == Rename {
		delete(e.constants, from)
	}
	e.step(action, from, to)
	if slices.Contains(e.reformed, from) {
		e.reform(to)
	}
	if known {
		e.constants[to] = value
	}
}

func (e *event) remove(p *plugin, field string) {
	if nested(field) {
		e.alter(p, field)
		return
	}
	e.step(Remove, field, "")
	delete(e.constants, field)
}

func (e *event) removeFields(p *plugin) {
	for _, written := range p.list("remove_field") {
		e.remove(p, fieldName(written))
	}
}

// add takes Set or Replace, and a template that has been filled. It keeps out text that may be a secret or an address.
func (e *event) add(p *plugin, action Action, field, template string) {
	private := secretName.MatchString(field) || strings.Contains(Reference.ReplaceAllString(template, ""), "@")
	if !nested(field) && (!private || strings.HasPrefix(field, Unwritten)) {
		e.set(action, field, template)
		if slices.ContainsFunc(e.reformed, func(other string) bool { return strings.Contains(template, reference(other)) }) {
			e.reform(field)
			e.Notes.Add("%s is made of the columns as the statement gives them. Logstash changed one of them before line %d.", strings.TrimPrefix(field, Unwritten), p.Pos.Line)
		}
		return
	}
	if action == Replace {
		e.remove(p, field)
	}
	e.reform(field)
	e.Notes.Omit("the value that %s gets at line %d; add it under computed", field, p.Pos.Line)
}

func (e *event) set(action Action, field, template string) {
	e.step(action, field, template)
	e.constants[field] = template
	if Reference.MatchString(template) {
		delete(e.constants, field)
	}
}

// decorate applies the options that all plugins share.
func (e *event) decorate(p *plugin) {
	for _, pair := range p.pairs("add_field") {
		e.add(p, Set, fieldName(pair[0]), e.fill(pair[1]))
	}
	e.removeFields(p)
	e.tags = slices.DeleteFunc(append(e.tags, p.list("add_tag")...), func(tag string) bool { return slices.Contains(p.list("remove_tag"), tag) })
	e.unsureTags = e.unsureTags || slices.ContainsFunc(slices.Concat(p.list("add_tag"), p.list("remove_tag")), Reference.MatchString)
	if p.tokens("tags", "add_tag") != nil {
		e.Notes.Omit("the tags that line %d adds to documents", p.Pos.Line)
	}
}
