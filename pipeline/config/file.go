package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/textfile"
	"github.com/tidemark/tidemark/internal/variables"
)

// file is one configuration being read. It collects mistakes, so that readers
// go on after one and the user sees them all at once.
type file struct {
	// name is "" if the keys come from flags, so that there is no file to point to.
	name string
	// dir is where relative paths start, or "" for the working directory.
	dir string
	// onlyDefinitions passes over mistakes in the keys of every server but MySQL.
	onlyDefinitions bool

	mistakes []mistake
	notices  []string
	// variables has the values of those in SQL.
	variables *variables.Values
}

type mistake struct {
	line         int
	key, problem string
}

const maxMistakesShown = 20

// ofServices matches the keys that only a process which writes documents needs.
var ofServices = regexp.MustCompile(`^(elasticsearch|kafka|http|embedders)($|[.\[])`)

// fail keeps a key's first mistake; later ones only follow from it.
func (f *file) fail(line int, key, format string, args ...any) {
	if f.onlyDefinitions && ofServices.MatchString(key) {
		return
	}
	if len(f.mistakes) < maxMistakesShown && !slices.ContainsFunc(f.mistakes, func(m mistake) bool { return m.key == key }) {
		f.mistakes = append(f.mistakes, mistake{line, key, fmt.Sprintf(format, args...)})
	}
}

func (f *file) err() error {
	slices.SortStableFunc(f.mistakes, func(a, b mistake) int { return cmp.Compare(a.line, b.line) })
	var errs []error
	for _, m := range f.mistakes {
		if f.name == "" {
			errs = append(errs, model.Misconfigured(m.key, "%s", m.problem))
			continue
		}
		place := f.name
		if m.line > 0 {
			place += " line " + strconv.Itoa(m.line)
		}
		errs = append(errs, model.Misconfigured(m.key, "%s (%s)", m.problem, place))
	}
	return errors.Join(errs...)
}

// parse returns the file's values, unless it records a mistake.
func (f *file) parse(data []byte) *value {
	if len(data) > textfile.MaxBytes {
		f.fail(0, "", "cannot read the configuration: %v", textfile.ErrTooLarge)
		return nil
	}
	text, err := textfile.Decode(data)
	if err != nil {
		f.fail(0, "", "cannot read the configuration: %v", err)
		return nil
	}
	var node *yaml.Node
	if json.Valid([]byte(text)) {
		node = f.parseJSON(text)
	} else {
		node = f.parseYAML(text)
	}
	if node == nil {
		f.fail(0, "", "the configuration is empty; it needs name, mysql, elasticsearch and indexes")
		return nil
	}
	return (&resolver{file: f, open: map[*yaml.Node]bool{}}).resolve(node, "", 0)
}

func (f *file) parseYAML(text string) (found *yaml.Node) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return found
		case err != nil:
			f.failSyntax(text, err)
			return nil
		case len(document.Content) == 0 || document.Content[0].Tag == "!!null":
		case found != nil:
			f.fail(document.Line, "", "a second YAML document starts here; a file configures one pipeline")
			return nil
		default:
			found = document.Content[0]
		}
	}
}

var (
	syntaxError     = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	variableInFlow  = regexp.MustCompile(`(?m)(^|[\s:])[\[{][^"'\n]*\$\{`)
	unquotedPointer = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

// slips are causes of syntax errors that the parser's own message does not reveal.
var slips = []struct {
	pattern *regexp.Regexp
	hint    string
}{
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence, which must go"},
	{regexp.MustCompile(`(?m)^[ \t]*(//|/\*)`), "is a comment, which must start with #"},
	{regexp.MustCompile(`(?m)(^ *|:)[\x{a0}\x{3000}]`), "has a no-break or wide space where a plain one belongs"},
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s"{}\[\]]`), "is indented with a tab, and YAML needs spaces"},
	{regexp.MustCompile(`\bcolumns: +\[? *\*`), `has a star, which needs quotes: "*"`},
	// SQL is full of characters that mean something to YAML.
	{regexp.MustCompile(`(?m)^ *(- +|\S+: +([\[{]([^"'\n]*[\[{,:])? *)?)\x60`), "has a value that starts with a backtick; a name needs none, and SQL goes in double quotes"},
	{regexp.MustCompile(`(?m)^ *\w+: +('[^'\n]*'|"[^"\\\n]*") +[^\s#]`), "goes on after a closing quote; put the whole value in quotes"},
	{regexp.MustCompile(`(?m)^ *\w+: +[^\s"'\[{&#][^#\n]*: `), "has a colon and a space inside a value; put the whole value in quotes"},
}

func (f *file) failSyntax(text string, err error) {
	line, problem := 0, err.Error()
	if parts := syntaxError.FindStringSubmatch(problem); parts != nil {
		line, _ = strconv.Atoi(parts[1]) // zero when the parser gives none
		problem = parts[2]
	}
	lineAt := func(offset int) int { return 1 + strings.Count(text[:max(offset, 0)], "\n") }
	// The anchor's name is not shown, because it may be a password that starts with *.
	if anchor := unquotedPointer.FindStringSubmatch(problem); anchor != nil {
		line, problem = lineAt(strings.Index(text, "*"+anchor[1])), "an alias names no anchor; quote a value that starts with *"
	} else if at := variableInFlow.FindStringIndex(text); at != nil && strings.Contains(problem, "expected ','") {
		line, problem = lineAt(at[1]), `inside [ ] or { }, put a value with a variable in quotes: "${NAME}"`
	}
	for _, slip := range slips {
		if at := slip.pattern.FindStringIndex(text); at != nil {
			problem += fmt.Sprintf("; line %d %s", lineAt(at[0]), slip.hint)
			break
		}
	}
	f.fail(line, "", "not valid YAML or JSON: %s", problem)
}

// parseJSON exists because YAML parsers refuse some JSON, such as surrogate pairs.
func (f *file) parseJSON(text string) *yaml.Node {
	data := []byte(text)
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	line, counted := 1, int64(0)
	open := []*yaml.Node{{}}
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0].Content[0]
		} else if err != nil {
			f.fail(line, "", "not valid JSON: %v", err)
			return nil
		}
		line += bytes.Count(data[counted:decoder.InputOffset()], []byte("\n"))
		counted = decoder.InputOffset()
		node := &yaml.Node{Kind: yaml.ScalarNode, Line: line, Value: fmt.Sprint(token)}
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			node.Kind = yaml.MappingNode
		case json.Delim('['):
			node.Kind = yaml.SequenceNode
		case nil:
			node.Value = "null"
		}
		if _, quoted := token.(string); quoted {
			node.Style = yaml.DoubleQuotedStyle
		}
		parent := open[len(open)-1]
		parent.Content = append(parent.Content, node)
		if node.Kind != yaml.ScalarNode {
			open = append(open, node)
		}
	}
}
