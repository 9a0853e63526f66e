package document

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/mapping"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
)

const (
	// defaultRegexLength is the engine's default for index.max_regex_length.
	defaultRegexLength = 1000
	// maxPatterns keeps a query well under the engine's limit of 1,024 clauses.
	maxPatterns = 500

	endsInSpace = `.* `
	notPlain    = `.*[^ -\~].*|` + endsInSpace
)

func notSearchable(format string, args ...any) error {
	return fmt.Errorf("%w: %s", model.ErrNotSearchable, fmt.Sprintf(format, args...))
}

// holdersQuery returns ErrNotSearchable unless the query finds every holder. The
// parts of a key are matched apart, so it may find other documents too.
func holdersQuery(actual mapping.Mapping, settings rawjson.Object, keySearch model.KeySearch) (Query, error) {
	if pipelines := engine.PipelinesIn(settings); len(pipelines) > 0 {
		return Query{}, notSearchable("the ingest pipeline %q may have changed the key", pipelines[0])
	}
	if slices.Equal(keySearch.Field, bookkeeping.KeysPath()) {
		keySearch.Values = append(slices.Clip(keySearch.Values), strconv.FormatInt(bookkeeping.AnyKey, 10))
	}
	if len(keySearch.Parts) == 0 {
		return partQuery(actual, settings, model.KeyField{Field: keySearch.Field, Match: model.MatchInteger}, keySearch.Values, 0)
	}
	columns := make([][]string, len(keySearch.Parts))
	for _, value := range keySearch.Values {
		var key []string
		if json.Unmarshal([]byte(value), &key) != nil || len(key) != len(columns) {
			return Query{}, notSearchable("a key does not have %s", plural.Of(len(columns), "part"))
		}
		for i, part := range key {
			columns[i] = append(columns[i], part)
		}
	}
	all := &boolQuery{}
	for i, part := range keySearch.Parts {
		slices.Sort(columns[i])
		holding, err := partQuery(actual, settings, part, slices.Compact(columns[i]), maxPatterns/len(columns))
		if err != nil {
			return Query{}, err
		}
		all.Filter = append(all.Filter, holding)
	}
	return Query{Bool: all}, nil
}

func partQuery(actual mapping.Mapping, settings rawjson.Object, part model.KeyField, values []string, patternLimit int) (Query, error) {
	path := strings.Join(part.Field, ".")
	var nested []string
	field := actual
	for depth, name := range part.Field {
		if field.Disabled() {
			return Query{}, notSearchable("%s is inside an object that is not indexed", path)
		}
		field, _ = field.Child(name)
		if field.Kind() == "nested" {
			nested = append(nested, strings.Join(part.Field[:depth+1], "."))
		}
	}
	path, err := searchablePath(path, field, settings, part, values)
	if err != nil {
		return Query{}, err
	}
	terms, patterns, err := matching(part.Match, values, settings.Number("index.max_regex_length", defaultRegexLength))
	if err != nil {
		return Query{}, err
	}
	if len(patterns) > patternLimit {
		return Query{}, notSearchable("there are too many values of %s for one search", path)
	}
	holding := Query{Bool: &boolQuery{}}
	for chunk := range slices.Chunk(terms, settings.Number("index.max_terms_count", defaultTermsCount)) {
		holding.Bool.Should = append(holding.Bool.Should, Query{Terms: map[string][]string{path: chunk}})
	}
	for _, pattern := range patterns {
		holding.Bool.Should = append(holding.Bool.Should, Query{Regexp: map[string]regexpQuery{path: pattern}})
	}
	for _, outer := range slices.Backward(nested) {
		holding = Query{Nested: &nestedQuery{Path: outer, Query: holding}}
	}
	return holding, nil
}

// matching returns terms and patterns that between them match all that can equal one of values.
func matching(match model.Match, values []string, maxPattern int) (terms []string, patterns []regexpQuery, err error) {
	switch match {
	case model.MatchInteger, model.MatchExact:
		return values, nil, nil
	case model.MatchPadded:
		terms = lists.Map(values, func(value string) string { return strings.TrimRight(value, " ") })
		return terms, []regexpQuery{{Value: endsInSpace}}, nil
	case model.MatchFolded:
		patterns = []regexpQuery{{Value: notPlain}}
		for _, value := range values {
			if strings.HasSuffix(value, " ") || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
				return nil, nil, notSearchable("a key is not plain ASCII, and its collation may take it for any other")
			}
			if value == "" { // no pattern matches the empty term
				terms = append(terms, value)
				continue
			}
			literal := literalPattern(value)
			if last := &patterns[len(patterns)-1]; last.CaseInsensitive && len(last.Value)+len(literal) < maxPattern {
				last.Value += "|" + literal
			} else {
				patterns = append(patterns, regexpQuery{Value: literal, CaseInsensitive: true})
			}
		}
		return terms, patterns, nil
	}
	return nil, nil, notSearchable("this release cannot match a key as %q", match)
}

func literalPattern(plain string) string {
	pattern := []rune{'('}
	for _, r := range plain {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			pattern = append(pattern, '\\')
		}
		pattern = append(pattern, r)
	}
	return string(pattern) + ")"
}

// searchablePath chooses the field itself, or else a subfield of it.
func searchablePath(path string, field mapping.Mapping, settings rawjson.Object, part model.KeyField, values []string) (string, error) {
	longest := longestHeld(part, values)
	problem := matchProblem(field, settings, part.Match, longest)
	if problem == "" {
		return path, nil
	}
	for _, name := range slices.Sorted(maps.Keys(field.Subfields)) {
		if matchProblem(field.Subfields[name], settings, part.Match, longest) == "" {
			return path + "." + name, nil
		}
	}
	return "", notSearchable("%s %s", path, problem)
}

// longestHeld bounds the length of a holder's value. It counts as ignore_above does, in UTF-16 units.
func longestHeld(part model.KeyField, values []string) (longest int) {
	switch {
	case part.Match == model.MatchInteger:
		return len("-9223372036854775808")
	case part.Match == model.MatchExact:
		for _, value := range values {
			longest = max(longest, len(utf16.Encode([]rune(value))))
		}
		return longest
	case part.MaxLength > 0:
		return 2 * part.MaxLength
	}
	return math.MaxInt
}

// matchProblem says why a search of field may miss a value that it holds.
func matchProblem(field mapping.Mapping, settings rawjson.Object, match model.Match, longest int) string {
	if field.Parameters.Text("index") == "false" {
		return "is not indexed"
	}
	switch kind := field.Kind(); {
	case kind == "":
		return "is not mapped"
	case kind == "keyword":
		if field.Parameters.Text("ignore_above") == "0" ||
			field.Parameters.Number("ignore_above", settings.Number("index.mapping.ignore_above", longest)) < longest {
			return "leaves out long values"
		}
		// A term is normalized as the value was. A pattern cannot be.
		if field.Parameters["normalizer"] != nil && match != model.MatchInteger && match != model.MatchExact {
			return "has a normalizer"
		}
	case match == model.MatchInteger && slices.Contains([]string{"long", mapping.UnsignedLong, "integer", "short", "byte"}, kind):
		if field.Parameters.Text("ignore_malformed") == "true" || settings.Text("index.mapping.ignore_malformed") == "true" {
			return "leaves out values that do not fit"
		}
	default:
		return "has the type " + kind + ", which does not match keys exactly"
	}
	return ""
}
