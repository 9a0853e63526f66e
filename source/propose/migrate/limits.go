package migrate

import (
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
	"go.yaml.in/yaml/v3"
)

// The parsers recurse, and some take quadratic time. So a file is measured before
// it is parsed. docs/migrating.md states these limits.
const (
	maxDepth = 32
	// maxTokens counts words, strings and symbols, or YAML's keys and values.
	maxTokens = 50_000
	// maxWidth is for the tokens of one condition, and the keys of one YAML mapping.
	maxWidth = 1000
	// MaxSources is for the inputs and for the tables or statements that go to indexes.
	MaxSources        = 500
	maxStatementBytes = 64 << 10
	maxNotes          = 200
)

func tooDeep(line int) error {
	return mistake("line %d is nested more than %d deep", line, maxDepth).Fix("check the brackets up to there")
}

func tooLong() error {
	return mistake("the file has more than %d words, values and symbols", maxTokens).Fix("split it, and run init on each part")
}

func tooManySources() error {
	return mistake("the file has more than %d inputs, mappings or tables", MaxSources).Fix("split it, and run init on each part")
}

// tomlTokens splits TOML just well enough to tell its brackets and dots from those in strings and comments.
var tomlTokens = lexer.MustSimple([]lexer.SimpleRule{
	{Name: "Space", Pattern: `\s+|#[^\n]*`},
	{Name: "String", Pattern: `"""(?s:\\.|[^\\])*?"{3,5}|'''(?s:.)*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'`},
	{Name: "Word", Pattern: `[\w-]+`},
	{Name: "Symbol", Pattern: `[^"']`},
})

// measureTokens refuses text that is too long or too deep. The dots of a TOML key nest as brackets do.
// It stops at text that is no token, where the parser stops too, and says more.
func measureTokens(definition *lexer.StatefulDefinition, text string) error {
	tokens, err := definition.LexString("", text)
	if err != nil {
		return err
	}
	space := definition.Symbols()["Space"]
	for count, depth, dots := 0, 0, 0; ; {
		token, notAToken := tokens.Next()
		if notAToken != nil || token.EOF() {
			return nil //nolint:nilerr // the parser reports it
		}
		if token.Type == space {
			continue
		}
		count++
		switch token.Value {
		case "[", "{", "(":
			depth, dots = depth+1, 0
		case "]", "}", ")":
			depth, dots = max(depth-1, 0), 0
		case "=", ",":
			dots = 0
		case ".":
			dots++
		}
		if depth+dots > maxDepth {
			return tooDeep(token.Pos.Line)
		} else if count > maxTokens {
			return tooLong()
		}
	}
}

// measureConditions refuses a condition that is too long.
func measureConditions(items []*item) error {
	for _, it := range items {
		for _, b := range it.Branches {
			if len(b.Condition) > maxWidth {
				return mistake("the condition at line %d has more than %d words and symbols", b.Pos.Line, maxWidth).Fix("put it in the statement's WHERE")
			}
			if err := measureConditions(b.Items); err != nil {
				return err
			}
		}
		if err := measureConditions(it.Else); err != nil {
			return err
		}
	}
	return nil
}

// yamlSize counts the nodes of a file's documents, with an alias as what it stands for.
type yamlSize struct{ nodes int }

func (s *yamlSize) measure(node *yaml.Node, depth int) error {
	s.nodes++
	switch {
	case depth > maxDepth:
		return tooDeep(node.Line)
	case s.nodes > maxTokens:
		return tooLong()
	case node.Kind == yaml.MappingNode && len(node.Content) > 2*maxWidth:
		return mistake("the mapping at line %d has more than %d keys", node.Line, maxWidth).Fix("check the indentation there")
	case node.Kind == yaml.AliasNode:
		return s.measure(node.Alias, depth+1)
	}
	for _, child := range node.Content {
		if err := s.measure(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// measureStatements refuses a statement that, with its parameters, is too long to analyse quickly.
func measureStatements(indexes []*Index) error {
	for _, x := range indexes {
		size := len(x.SQL) + len(strings.Join(x.Bound, ""))
		for name, value := range x.Parameters {
			size += strings.Count(x.SQL, ":"+name) * len(value)
		}
		if size > maxStatementBytes {
			return mistake("the statement for %s is over %d KiB", x.Name, maxStatementBytes>>10).Fix("move its long lists into tables")
		}
	}
	return nil
}
