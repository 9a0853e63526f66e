package config

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
)

// SelectEntries runs the select of a for_each.
type SelectEntries func(model.EntryQuery) ([]model.Entry, error)

// Selects reports whether a for_each has a select. The indexes that depend on it are missing from Indexes until Expand.
func (c *Config) Selects() bool { return c.selects }

// Expand returns the configuration with all its indexes. applied has the definitions that are being
// served, or is nil. The entries that they were made from take the place of a select's present result.
func (c *Config) Expand(applied map[string]model.Definition, run SelectEntries) (*Config, error) {
	if !c.selects {
		return c, nil
	}
	f := &file{name: c.written.file.name, dir: c.written.file.dir, variables: c.Variables}
	e := &expansion{Config: c, applied: applied, run: run}
	expanded := *c
	expanded.Indexes = e.readIndexes(c.written.under(nil, f))
	if err := cmp.Or(e.err, f.err()); err != nil {
		return nil, err
	}
	expanded.Notices = f.notices
	return &expanded, nil
}

// expansion is one reading of the indexes.
type expansion struct {
	*Config
	applied map[string]model.Definition
	// run is nil while the file is being loaded. What has a select is then only checked.
	run SelectEntries
	// err is the first error of run.
	err error
	// selects counts those that were met, and size the values that were copied for entries.
	selects, size int
}

// maxExpandedValues bounds the work and the memory that for_each can ask for.
const maxExpandedValues = 10 * maxValues

// forEach is a list of entries, or else a select.
type forEach struct {
	*value
	listed []binding
	query  model.EntryQuery
}

func (e *expansion) readForEach(v *value, limit int) forEach {
	const forms = "give a list such as [{lang: en}, {lang: de}], or {select: SELECT code FROM stores}"
	each := forEach{value: v}
	switch {
	case v.kind == mapping && slices.ContainsFunc(v.children, func(key *value) bool { return nearest(key.key, []string{"select"}) != "" }):
		s := v.under(v.binding.with(binding{}), v.file).section()
		if len(s.children) > 1 {
			v.fail("it takes only select; inside { }, put SQL with a comma in quotes")
		}
		sql := s.get("select").requiredSQL("a SELECT with a row for each entry")
		s.close()
		each.query = model.EntryQuery{Key: s.pathOf("select"), SQL: sql, Values: s.binding.deferred, Limit: limit + 1}
		e.selects++
	case v.kind != list || len(v.children) == 0 || slices.ContainsFunc(v.children, func(item *value) bool { return item.kind != mapping || len(item.children) == 0 }):
		v.fail(forms)
	case len(v.children) > limit:
		v.fail("it has %d entries, and may have %d", len(v.children), limit)
	default:
		each.listed = readEntries(v)
	}
	return each
}

var literal = regexp.MustCompile(`^(0|-?[1-9]\d*|true|false)$`)

// readEntries gives each entry all the names, so that one which lacks a name is a mistake where that is used.
func readEntries(v *value) (entries []binding) {
	names := model.Entry{}
	for _, item := range v.children {
		for _, pair := range item.children {
			names[pair.key] = nil
		}
	}
	if len(names) > maxEntryNames {
		v.fail("its entries have %d names, and may have %d", len(names), maxEntryNames)
		return nil
	}
	for _, item := range v.children {
		b := binding{entry: maps.Clone(names), literals: map[string]bool{}}
		for _, pair := range item.children {
			if !entryName.MatchString(pair.key) {
				pair.fail("a name starts with a letter, and has only a-z, A-Z, 0-9 and _; put a space after each colon")
			}
			if slices.ContainsFunc(pair.pieces(), func(p piece) bool { return p.variable }) {
				pair.fail("an entry is stored and shown, so it cannot come from a variable; put the variable in the definition")
			}
			if pair.given() {
				b.entry[pair.key], b.literals[pair.key] = new(pair.exact()), !pair.quoted && literal.MatchString(pair.written)
			}
		}
		entries = append(entries, b)
	}
	return entries
}

// selectRows returns the rows in an order of its own, so that MySQL's is no change.
func (e *expansion) selectRows(each forEach) []model.Entry {
	if e.err != nil || len(each.file.mistakes) > 0 {
		return nil
	}
	var rows []model.Entry
	rows, e.err = e.run(each.query)
	if len(rows) == each.query.Limit {
		each.fail("its select returns more than %d rows, which is the limit; narrow it", each.query.Limit-1)
		return nil
	}
	for _, row := range rows {
		for name := range row {
			if !entryName.MatchString(name) || len(row) > maxEntryNames {
				each.fail("its select has the column %q; select up to %d, and name each with AS: a letter, then letters, digits or _", name, maxEntryNames)
				return nil
			}
		}
	}
	slices.SortFunc(rows, func(a, b model.Entry) int { return strings.Compare(entryText(a), entryText(b)) })
	return rows
}

func entryText(entry model.Entry) string {
	text, _ := json.Marshal(entry) // strings always marshal
	return string(text)
}

// copyFor returns a part of the file to be read for one entry.
func (e *expansion) copyFor(v *value, entry binding) *value {
	e.size += v.weight()
	if e.size > maxExpandedValues {
		v.file.fail(v.line, "indexes", "with each entry of for_each written out, they have more than %d values; split them over several pipelines", maxExpandedValues)
		return &value{file: v.file, path: "indexes"}
	}
	return v.under(v.binding.with(entry), v.file)
}

// weight counts a value and those in it, but for the entries of a for_each. Long text counts as several.
func (v *value) weight() int {
	weight := 1 + len(v.written)/(maxTextBytes/maxValues)
	for _, child := range v.children {
		if child.key != "for_each" {
			weight += child.weight()
		}
	}
	return weight
}

// index is one index that is yet to be read.
type index struct {
	name string
	*value
	origin model.Expansion
}

// indexesOf returns the indexes that one key under indexes stands for. siblings are all those keys.
func (e *expansion) indexesOf(v *value, siblings []*value) (indexes []index) {
	written := v.section().get("for_each")
	if !written.given() || v.kind != mapping {
		return []index{{name: v.key, value: v}}
	}
	if !placeholder.MatchString(v.key) {
		v.fail("with for_each, an index's name needs a placeholder, as in %s_{lang}; for one index, put for_each in its sources", v.key)
		return nil
	}
	each := e.readForEach(written, maxIndexes)
	add := func(entry binding, origin model.Expansion) {
		own := e.copyFor(v, entry)
		indexes = append(indexes, index{own.fill(v.key, asItIs), own, origin})
	}
	for _, entry := range each.listed {
		add(entry, model.Expansion{Pattern: v.key})
	}
	if each.query.SQL == "" {
		return indexes
	}
	if e.run == nil {
		e.Unexpanded[v.key] = e.readDefinition(index{value: v})
		return nil
	}
	addRow := func(row model.Entry) {
		add(binding{entry: row}, model.Expansion{Pattern: v.key, Select: each.query.SQL, Entry: row})
	}
	applied, whole := e.appliedRows(v.key, each.query.SQL, siblings)
	if !whole {
		for _, row := range e.selectRows(each) {
			addRow(row)
		}
	}
	// A row that has gone keeps its index until that is pruned.
	for _, name := range slices.Sorted(maps.Keys(applied)) {
		if !slices.ContainsFunc(indexes, func(i index) bool { return i.name == name }) {
			addRow(applied[name])
		}
	}
	return indexes
}

// appliedRows returns the rows of the served indexes of a pattern, by index. They are the whole result
// unless there are none, or an index that the pattern could name was made in another way.
func (e *expansion) appliedRows(pattern, sql string, siblings []*value) (rows map[string]model.Entry, whole bool) {
	names := regexp.MustCompile("^" + strings.Join(lists.Map(placeholder.Split(strings.ToValidUTF8(pattern, ""), -1), regexp.QuoteMeta), ".*") + "$")
	rows, whole = map[string]model.Entry{}, true
	for name, d := range e.applied {
		origin := d.ForEach
		if origin.Pattern != pattern && slices.ContainsFunc(siblings, func(v *value) bool { return v.key == name || v.key == origin.Pattern }) {
			continue
		}
		if origin.Pattern == pattern && origin.Select != "" {
			rows[name] = origin.Entry
		}
		if names.MatchString(name) && (origin.Pattern != pattern || origin.Select != sql) {
			whole = false
		}
	}
	return rows, whole && len(rows) > 0
}

// sourcesOf returns the sources that one item under sources stands for, and notes the rows of its select in the index's origin.
func (e *expansion) sourcesOf(v *value, of *index) (sources []*value) {
	written := v.section().get("for_each")
	if !written.given() || v.kind != mapping {
		if v.binding == nil {
			return []*value{v}
		}
		return []*value{v.under(v.binding.with(binding{}), v.file)}
	}
	each := e.readForEach(written, maxParts)
	if sql := each.query.SQL; sql != "" {
		if e.run == nil {
			return []*value{v}
		}
		rows, known := of.origin.Sources[sql]
		if !known {
			rows, known = e.applied[of.name].ForEach.Sources[sql]
		}
		if !known {
			rows = e.selectRows(each)
		}
		if of.origin.Sources == nil {
			of.origin.Sources = map[string][]model.Entry{}
		}
		of.origin.Sources[sql] = append([]model.Entry{}, rows...)
		each.listed = lists.Map(rows, func(row model.Entry) binding { return binding{entry: row} })
	}
	return lists.Map(each.listed, func(entry binding) *value { return e.copyFor(v, entry) })
}
