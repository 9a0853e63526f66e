package migrate

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/urltext"
)

type riverFile struct {
	MyAddr  string `toml:"my_addr"`
	MyUser  string `toml:"my_user"`
	MyPass  string `toml:"my_pass"`
	ESAddr  string `toml:"es_addr"`
	ESUser  string `toml:"es_user"`
	ESPass  string `toml:"es_pass"`
	ESHTTPS bool   `toml:"es_https"`
	Source  []struct {
		Schema string
		Tables []string
	}
	Rule []riverRule
}

type riverRule struct {
	Schema, Table, Index, Parent, Pipeline string
	ID, Filter                             []string
	Field                                  map[string]string
}

// These say how the tool ran, not what it wrote.
var riverMechanics = strings.Fields(`my_charset data_dir server_id flavor mysqldump skip_master_data bulk_size flush_bulk_time skip_no_pk_table rule.type`)

var lineNumber = regexp.MustCompile(`line \d+`)

func readRiver(text string) (*Setup, error) {
	if err := measureTokens(tomlTokens, text); err != nil {
		return nil, err
	}
	var file riverFile
	keys, err := toml.Decode(text, &file)
	if err != nil {
		if _, syntax := errors.AsType[toml.ParseError](err); syntax {
			return nil, mistake("not valid TOML at %s", lineNumber.FindString(err.Error())).Fix("check the quotes and brackets there, and that the spaces are plain ones")
		}
		return nil, mistake("%s has a value of the wrong type", cmp.Or(lineNumber.FindString(err.Error()), "the file")).
			Fix("give tables, id and filter as lists, and addresses and passwords in quotes")
	}
	s := &Setup{
		Tool:    River,
		MySQL:   Server{User: file.MyUser, Password: file.MyPass},
		Cluster: Server{URL: literally(file.ESAddr), User: file.ESUser, Password: file.ESPass},
	}
	if file.ESHTTPS && file.ESAddr != "" && !strings.Contains(file.ESAddr, "://") {
		s.Cluster.URL = "https://" + s.Cluster.URL
	}
	var obstacles Notes
	for _, key := range keys.Undecoded() {
		switch {
		case slices.Contains(riverMechanics, key.String()):
		case strings.EqualFold(key[0], "rule"):
			// Forks of the tool have keys that choose rows.
			obstacles.Add("%s is not a known key, and may have hidden data; do the same under where or columns, or take it out and run init again", key[:2])
		default:
			s.Notes.Omit("%s", key)
		}
	}
	used := map[int]bool{}
	for _, source := range file.Source {
		for _, table := range source.Tables {
			for _, x := range file.indexesOf(source.Schema, table, used) {
				x.Obstacles = slices.Clone(obstacles)
				if source.Schema != file.Source[0].Schema {
					x.Database = source.Schema
				}
				s.Indexes = append(s.Indexes, x)
			}
			if len(s.Indexes) > MaxSources {
				return nil, tooManySources()
			}
		}
	}
	if s.Indexes == nil {
		return nil, mistake("the file has no [[source]] with tables").Fix("add one")
	}
	for i, rule := range file.Rule {
		if !used[i] {
			rule.passOver(s)
		}
	}
	if database := urltext.Escape(file.Source[0].Schema); strings.HasPrefix(file.MyAddr, "/") {
		s.MySQL.URL = "mysql://localhost/" + database + "?socket=" + urltext.Escape(file.MyAddr)
	} else if file.MyAddr != "" {
		s.MySQL.URL = "mysql://" + literally(file.MyAddr) + "/" + database
	}
	return s, nil
}

// indexesOf returns the index for one entry of a source's tables, and one for each rule that singles out
// a table of its pattern. It marks the rules that it uses.
func (f *riverFile) indexesOf(schema, entry string, used map[int]bool) []*Index {
	rule := riverRule{Schema: schema, Table: entry}
	inPattern, notAPattern := regexp.Compile("(?i)" + patternOf(entry))
	var singled []riverRule
	for i, r := range f.Rule {
		switch {
		case !strings.EqualFold(r.Schema, schema):
		case strings.EqualFold(r.Table, entry):
			rule, used[i] = r, true
			// Rules apply in order. One for a pattern overwrites these keys, and no others.
			for j := range singled {
				one := &singled[j]
				one.Index, one.Parent, one.ID, one.Field = r.Index, r.Parent, r.ID, r.Field
			}
		case patternOf(entry) != "" && notAPattern == nil && patternOf(r.Table) == "" && inPattern.MatchString(r.Table):
			singled = slices.DeleteFunc(singled, func(earlier riverRule) bool { return strings.EqualFold(earlier.Table, r.Table) })
			singled, used[i] = append(singled, r), true
		}
	}
	x := rule.index()
	x.Except = lists.Map(singled, func(r riverRule) string { return r.Table })
	if x.Pattern != "" && (rule.Filter != nil || rule.Pipeline != "") {
		x.Notes.Add("The rule's filter and pipeline now apply. go-mysql-elasticsearch ignores them in a rule for a pattern.")
	}
	return append([]*Index{x}, lists.Map(singled, riverRule.index)...)
}

// patternOf returns the regular expression that an entry of tables stands for, or "" for a name.
func patternOf(entry string) string {
	switch {
	case entry == "*":
		return ".*"
	case regexp.QuoteMeta(entry) != entry:
		return entry
	}
	return ""
}

// passOver notes a rule whose table no source lists. It may be misspelt, so
// if it hides anything, patterns and tables without a filter are left out.
func (r riverRule) passOver(s *Setup) {
	s.Notes.Omit("the rule for %s.%s, which no source lists in that form", r.Schema, r.Table)
	if r.Filter == nil && r.Pipeline == "" {
		return
	}
	for _, x := range s.Indexes {
		if x.Only == nil || x.Pattern != "" {
			x.Obstacles.Add("the rule for %s.%s hides data and may be meant for it; list that table by name or take the rule out, and run init again", r.Schema, r.Table)
		}
	}
}

func (r riverRule) index() *Index {
	x := &Index{Name: strings.ToLower(cmp.Or(r.Index, r.Table)), Table: r.Table, Only: r.Filter, Pipeline: r.Pipeline}
	if pattern := patternOf(r.Table); pattern != "" {
		x.Table, x.Pattern, x.PerTable = "", pattern, r.Index == ""
	}
	if r.Parent != "" {
		x.Parent = x.aside(r.Parent)
	}
	x.ID = strings.Join(lists.Map(r.ID, x.aside), ":")
	// All columns take their new names at once, so two may swap them.
	var named []Step
	for _, column := range slices.Sorted(maps.Keys(r.Field)) {
		name, modifier, _ := strings.Cut(r.Field[column], ",")
		switch modifier {
		case "":
		case "list":
			x.step(Split, column, ",")
		case "date":
			x.step(UnixTime, column, "")
		default:
			x.Notes.Omit("the modifier %q of %s", modifier, column)
		}
		if name != "" && name != column {
			aside := Unwritten + "renamed." + column
			x.step(Rename, column, aside)
			named = append(named, Step{Action: Rename, Field: aside, Argument: name})
		}
	}
	x.Steps = append(x.Steps, named...)
	return x
}
