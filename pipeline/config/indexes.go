package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/tablepattern"
	"github.com/tidemark/tidemark/internal/textfile"
	"github.com/tidemark/tidemark/internal/variables"
)

// loadIndexes reads the indexes that depend on no select, and checks the others.
func (c *Config) loadIndexes(v *value) {
	c.Variables = variables.New(c.Name)
	v.file.variables = c.Variables
	if len(v.entries()) == 0 {
		v.fail("missing: give at least one index, such as `products: {table: products}`")
	}
	c.Unexpanded = map[string]model.Definition{}
	e := &expansion{Config: c}
	c.Indexes = e.readIndexes(v)
	if e.selects > 0 {
		c.selects, c.written = true, v
	}
}

func (e *expansion) readIndexes(v *value) map[string]model.Definition {
	definitions := map[string]model.Definition{}
	var indexes []index
	for i, key := range v.entries() {
		indexes = append(indexes, e.indexesOf(key, v.children)...)
		if count := max(len(indexes)+len(v.children)-i-1, len(v.children)); count > maxIndexes {
			v.fail("there are %d, and a pipeline may have %d; split them over several pipelines", count, maxIndexes)
			return definitions
		}
	}
	for _, i := range indexes {
		selects := e.selects
		d := e.readDefinition(i)
		if _, taken := definitions[i.name]; taken {
			i.fail("two indexes would be named %s; give each entry of for_each a name of its own", i.name)
		}
		if e.run != nil || e.selects == selects {
			definitions[i.name] = d
		} else {
			e.Unexpanded[i.name] = d
		}
	}
	for _, i := range indexes {
		e.checkName(i, definitions)
	}
	return definitions
}

func (c *Config) checkName(i index, definitions map[string]model.Definition) {
	fail := func(problem string) {
		if i.origin.Pattern != "" {
			problem = fmt.Sprintf("for_each gives the name %q, and %s", i.name, problem)
		}
		i.fail("%s", problem)
	}
	if problem := indexNameProblem(i.name); problem != "" {
		fail("an index's name " + problem)
	} else if i.name == "tidemark-"+c.Name {
		fail("that is the name of the pipeline's state index; choose another")
	} else if parts := generationName.FindStringSubmatch(i.name); parts != nil {
		if _, taken := definitions[parts[1]]; taken {
			fail("that is the name of a generation of " + parts[1] + "; choose another")
		}
	}
}

var generationName = regexp.MustCompile(`^(.+)-\d{6}$`)

// The engines allow 255 bytes, and a generation's number needs some of them.
const maxIndexNameBytes = 240

func indexNameProblem(name string) string {
	switch {
	case name == "" || len(name) > maxIndexNameBytes:
		return "must have 1 to 240 bytes"
	case strings.ContainsAny(name, `\/*?"<>|,#:`) || strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }):
		return `cannot have spaces or any of \ / * ? " < > | , # :`
	case strings.Contains(name, "${"):
		return "cannot come from a variable, which is expanded only in values"
	case strings.ContainsAny(name, "{}"):
		return "has a placeholder that nothing fills in; give the index a for_each whose entries have that name"
	case name != strings.ToLower(name):
		return "must be in lower case: " + strings.ToLower(name)
	case strings.ContainsAny(name[:1], "-_+."):
		return "cannot start with - _ + or a dot"
	}
	return ""
}

func (e *expansion) readDefinition(i index) model.Definition {
	s := i.section()
	defer s.close()
	s.get("for_each") // it is read already
	var d model.Definition
	if sources := s.get("sources"); sources.given() {
		d.Sources, d.Servers = e.readSources(sources, &i), e.readServerNames(s.get("servers"))
		for _, key := range sourceKeys {
			if misplaced := s.get(key); misplaced.given() {
				misplaced.fail("beside sources, it belongs in each of them")
			}
		}
	} else {
		d = e.readSource(s)
	}
	d.ExpiresAt = s.get("expires_at").text()
	d.Settings, d.Mappings = canonicalJSON(s.get("settings"), true), canonicalJSON(s.get("mappings"), false)
	d.Aliases, d.IngestPipeline = canonicalJSON(s.get("aliases"), false), s.get("ingest_pipeline").text()
	d.Unverified, d.Embeddings = s.get("unverified").names(), e.readEmbeddings(s.get("embeddings"))
	for _, alias := range s.get("aliases").children {
		if i.binding != nil && strings.ContainsAny(alias.key, "{}") {
			alias.fail("an alias's name has a placeholder that for_each does not fill in")
		}
	}
	d.ForEach = i.origin
	checkSize(s, d)
	return d
}

// sourceKeys are those that only a source can have.
var sourceKeys = []string{"table", "tables", "select", "select_file", "where", "columns", "exclude", "computed", "include", "updated_at", "id", "fields", "routing"}

func (e *expansion) readSources(v *value, of *index) (sources []model.Definition) {
	if v.kind != list || len(v.children) == 0 {
		v.fail(`give a list, such as [{table: posts, id: "post-{id}"}, {table: pages, id: "page-{id}"}]`)
		return nil
	}
	for _, item := range v.children {
		for _, source := range e.sourcesOf(item, of) {
			s := source.section()
			s.get("for_each") // it is read already
			sources = append(sources, e.readSource(s))
			s.close()
		}
	}
	if len(sources) == 0 {
		v.fail("for_each returns no rows, which would leave %s empty; correct the select, or take the index out and run `tidemark apply --prune`", of.name)
	}
	return sources
}

// readSource reads the keys that build documents.
func (c *Config) readSource(s *section) model.Definition {
	statement, table, tables := readStatement(s), s.get("table"), s.get("tables")
	switch selects := statement != "" || s.get("select_file").given(); {
	case table.given() && tables.given():
		tables.fail("give table or tables, not both")
	case table.given() && selects:
		table.fail("give table or select, not both")
	case !selects && !tables.given():
		table.required("the table to read, or a select")
	}
	d := model.Definition{
		Selection: readSelection(s),
		Select:    statement,
		Tables:    readTables(tables),
		Servers:   c.readServerNames(s.get("servers")),
		UpdatedAt: s.get("updated_at").text(),
		ID:        readTemplate(s.get("id")),
		Routing:   readTemplate(s.get("routing")),
		Fields:    readEach(s.get("fields"), readFieldForm),
	}
	if s.binding != nil {
		d.Values = s.binding.deferred
	}
	return d
}

// readTables cuts text at commas only if it has no pattern, in which one may mean something.
func readTables(v *value) []string {
	v.requireNameParts()
	entries := v.names()
	if v.kind == scalar && tablepattern.IsPattern(v.text()) {
		entries = []string{v.text()}
	}
	if v.given() && len(entries) == 0 {
		v.fail(`it is empty; give a pattern such as 'orders_\d+', or a list of tables`)
	}
	for _, entry := range entries {
		if _, err := tablepattern.Compile(entry, false); err != nil {
			v.fail("%v", err)
		}
	}
	return entries
}

func readStatement(s *section) string {
	inline, named := s.get("select"), s.get("select_file")
	if inline.given() && named.given() {
		named.fail("give select or select_file, not both")
	}
	if !named.given() {
		return inline.sql()
	}
	named.required("the path of a file with one SELECT")
	named.requireNameParts()
	text, err := textfile.Decode(named.contents())
	if err != nil {
		named.fail("cannot read the file that it names: %v", err)
	}
	return named.fillSQL(strings.TrimSpace(text))
}

func readSelection(s *section) model.Selection {
	columns := s.get("columns")
	selection := model.Selection{
		Table:   s.get("table").table(),
		Where:   s.get("where").sql(),
		Columns: columns.names(),
		Exclude: s.get("exclude").names(),
	}
	// Text that names nothing, as from an unset variable, must mean neither all columns nor none.
	selection.NoColumns = columns.given() && len(selection.Columns) == 0
	if selection.NoColumns && columns.kind != list {
		columns.fail("it is empty; name some columns, write [] for none, or leave the key out to get all")
	}
	if len(selection.Columns) > 1 && slices.Contains(selection.Columns, model.EveryColumn) {
		columns.fail(`give "*" alone, or name the columns`)
	}
	if columns.given() && !selection.TakesEveryColumn() && len(selection.Exclude) > 0 {
		s.get("exclude").fail("give columns or exclude, not both")
	}
	selection.Computed = readEach(s.get("computed"), readComputed)
	selection.Include = readEach(s.get("include"), readInclude)
	return selection
}

// readEach reads a mapping whose keys are the user's. It returns nil for none.
func readEach[T any](v *value, read func(*value) T) (all map[string]T) {
	for _, entry := range v.entries() {
		if all == nil {
			all = map[string]T{}
		}
		if strings.TrimSpace(entry.key) == "" {
			v.fail("a name here is empty")
		}
		all[entry.key] = read(entry)
	}
	return all
}

func readComputed(v *value) model.Computed {
	const what = "an SQL expression over the row's columns"
	if v.kind != mapping {
		return model.Computed{SQL: v.requiredSQL(what + "; inside { }, put one with a comma in quotes")}
	}
	s := v.section()
	defer s.close()
	return model.Computed{SQL: s.get("sql").requiredSQL(what), Type: s.get("type").text()}
}

// readTemplate catches `id: {sku}`, which YAML reads as a mapping.
func readTemplate(v *value) string {
	if v.kind == mapping {
		v.fail(`a template that starts with { needs quotes, as in "{sku}"`)
		return ""
	}
	return v.template()
}

func readFieldForm(v *value) model.FieldForm {
	s := v.section()
	defer s.close()
	form, given := model.FieldForm{Split: s.get("split").exact(), Template: readTemplate(s.get("template"))}, 0
	if as := s.get("as"); as.text() != "" {
		form.As = as.choice("json", "hex", "uuid", "uuid_swapped", "unix_time", "unix_millis", "plain_text", "php", "utf8")
	}
	if zone := readZone(s.get("time_zone")); zone != nil {
		form.TimeZone = zone.String()
	}
	for _, key := range []string{"split", "as", "time_zone"} {
		if s.get(key).exact() != "" {
			given++
		}
	}
	if form.Template != "" {
		given++
	}
	if given != 1 {
		v.fail(`give one of split, as, time_zone and template, such as {split: ","}; a comma needs its quotes`)
	}
	form.NullIfInvalid = s.get("null_if_invalid").flag()
	if form.NullIfInvalid && form.TimeZone+form.Template != "" {
		s.get("null_if_invalid").fail("it goes with as or split; remove it")
	}
	return form
}

func readInclude(v *value) model.Include {
	s := v.section()
	defer s.close()
	s.get("table").required("the table to read")
	include := model.Include{
		Selection: readSelection(s), Join: readJoin(s.get("join")), Many: s.get("many").flag(), OrderBy: readOrder(s.get("order_by")),
		Required: s.get("required").flag(), Flatten: s.get("flatten").flag(), Value: s.get("value").sql(), Key: s.get("key").sql(),
		Prefix: s.get("prefix").text(), Distinct: s.get("distinct").flag(),
	}
	if ancestors := s.get("ancestors"); ancestors.kind == mapping && len(ancestors.children) > 0 {
		include.Ancestors = readEach(ancestors, func(column *value) string { return column.required("the child's column") })
	} else if ancestors.given() {
		ancestors.fail("give {the parent's column: the child's column}, such as {id: parent_id}")
	}
	if through := s.get("through").section(); through.given() {
		defer through.close()
		through.get("table").required("the link table")
		include.Through = &model.Link{
			Table: through.get("table").table(), Join: readJoin(through.get("join")),
			Where: through.get("where").sql(), OrderBy: readOrder(through.get("order_by")),
			Columns: through.get("columns").names(), Computed: readEach(through.get("computed"), readComputed),
		}
	}
	return include
}

func readOrder(v *value) string {
	if v.kind != list {
		return v.sql()
	}
	var items []string
	for _, item := range v.children {
		items = append(items, item.requiredSQL("a name, in quotes if it is null or ~"))
	}
	return strings.Join(items, ", ")
}

func readJoin(v *value) map[string]string {
	if v.kind != mapping || len(v.children) == 0 {
		v.fail("give {this table's column: the parent's column}, such as {id: brand_id}")
		return nil
	}
	return readEach(v, func(column *value) string { return column.required("the parent's column") })
}
