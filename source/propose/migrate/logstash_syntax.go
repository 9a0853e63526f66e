package migrate

import (
	"errors"
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/tidemark/tidemark/internal/lists"
)

type logstashFile struct {
	Sections []struct {
		Kind  string  `parser:"@('input' | 'filter' | 'output')"`
		Items []*item `parser:"'{' @@* '}'"`
	} `parser:"@@*"`
}

type item struct {
	Branches []*branch `parser:"  'if' @@ ('else' 'if' @@)*"`
	Else     []*item   `parser:"  ('else' '{' @@* '}')?"`
	Plugin   *plugin   `parser:"| @@"`
}

type branch struct {
	Pos       lexer.Position
	Condition []string `parser:"@~'{'+"`
	Items     []*item  `parser:"'{' @@* '}'"`
}

type plugin struct {
	Pos      lexer.Position
	Name     string     `parser:"@(Word | String)"`
	Settings []*setting `parser:"'{' @@* '}'"`
}

type setting struct {
	Name  string `parser:"@(Word | String) '=>'"`
	Value *value `parser:"@@ ','?"`
}

// value is a scalar, a list or a hash. A codec is a word with a hash after it.
type value struct {
	Scalar string     `parser:"(  @String | @Word"`
	Codec  []*setting `parser:"   ('{' @@* '}')?"`
	List   []*value   `parser:" | '[' (@@ ','?)* ']'"`
	Hash   []*setting `parser:" | '{' @@* '}' )"`
}

// A backslash keeps a quote from ending a string, and stays in the text.
var logstashTokens = lexer.MustSimple([]lexer.SimpleRule{
	{Name: "Space", Pattern: `\s+|#[^\n]*`},
	{Name: "String", Pattern: `"(?:\\"|[^"])*"|'(?:\\'|[^'])*'`},
	{Name: "Match", Pattern: `[=!]~\s*/(?:\\/|[^/])*/`},
	{Name: "Word", Pattern: `[\pL\pN_.@-]+`},
	{Name: "Symbol", Pattern: `=>|[=!<>]=|[^"']`},
})

func parseLogstash(text string) (*logstashFile, error) {
	if err := measureTokens(logstashTokens, text); err != nil {
		return nil, err
	}
	parser, err := participle.Build[logstashFile](participle.UseLookahead(2), participle.Elide("Space"), participle.Lexer(logstashTokens))
	if err != nil {
		return nil, err
	}
	file, err := parser.ParseString("", text)
	if syntax, ok := errors.AsType[participle.Error](err); ok {
		return nil, mistake("not a valid Logstash pipeline at line %d, column %d", syntax.Position().Line, syntax.Position().Column).
			Fix("check the quotes and braces up to there, and that the spaces are plain ones")
	}
	if err != nil {
		return nil, err
	}
	return file, measureConditions(slices.Concat(file.section("filter"), file.section("output")))
}

func (f *logstashFile) section(kind string) (items []*item) {
	for _, s := range f.Sections {
		if s.Kind == kind {
			items = append(items, s.Items...)
		}
	}
	return items
}

func quoted(token string) bool {
	return strings.HasPrefix(token, `"`) || strings.HasPrefix(token, "'")
}

func unquote(token string) string {
	if quoted(token) {
		return token[1 : len(token)-1]
	}
	return token
}

func (p *plugin) is(names ...string) bool { return slices.Contains(names, unquote(p.Name)) }

// tokens returns a setting's scalars as written: a hash gives its keys and values in turn.
// Logstash takes a list for a hash, and joins the values of a repeated setting.
func (p *plugin) tokens(names ...string) []string {
	named := lists.Filter(p.Settings, func(s *setting) bool { return slices.Contains(names, unquote(s.Name)) })
	return lists.FlatMap(named, func(s *setting) []string { return s.Value.tokens() })
}

func (v *value) tokens() (tokens []string) {
	if v.Scalar != "" {
		return []string{v.Scalar}
	}
	tokens = lists.FlatMap(v.List, (*value).tokens)
	for _, entry := range v.Hash {
		tokens = append(tokens, entry.Name, strings.Join(entry.Value.tokens(), ", "))
	}
	return tokens
}

// written returns a setting with its variables, as a configuration writes them.
func (p *plugin) written(names ...string) string {
	if tokens := p.tokens(names...); tokens != nil {
		return reformat(unquote(tokens[len(tokens)-1]))
	}
	return ""
}

// text returns a setting's value, in which a variable that is not set is empty.
func (p *plugin) text(names ...string) string {
	text, _ := Expand(p.written(names...), nil)
	return text
}

func (p *plugin) list(name string) (texts []string) {
	for _, token := range p.tokens(name) {
		text, _ := Expand(reformat(unquote(token)), nil)
		texts = append(texts, text)
	}
	return texts
}

func (p *plugin) pairs(name string) (pairs [][2]string) {
	for texts := p.list(name); len(texts) > 1; texts = texts[2:] {
		pairs = append(pairs, [2]string(texts))
	}
	return pairs
}

// firsts returns the first of each group of so many values, such as the fields of gsub's triples.
func (p *plugin) firsts(name string, size int) (texts []string) {
	for group := range slices.Chunk(p.list(name), size) {
		texts = append(texts, group[0])
	}
	return texts
}

// unsetVariable names a variable in any of the settings that has no value, or is "".
func (p *plugin) unsetVariable() string {
	for _, s := range p.Settings {
		for _, token := range s.Value.tokens() {
			if _, unset := Expand(reformat(unquote(token)), nil); unset != "" {
				return unset
			}
		}
	}
	return ""
}

// others returns the settings that are not among the known ones.
func (p *plugin) others(known string) []string {
	knownNames := strings.Fields("id enable_metric periodic_flush " + known)
	names := lists.Map(p.Settings, func(s *setting) string { return unquote(s.Name) })
	return lists.Filter(names, func(name string) bool { return !slices.Contains(knownNames, name) })
}

// omitOthers notes each setting that is not among the known ones.
func (p *plugin) omitOthers(notes *Notes, known string) {
	for _, name := range p.others(known) {
		notes.Omit("%s, of %s at line %d", name, p.Name, p.Pos.Line)
	}
}
