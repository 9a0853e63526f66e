package sink

import (
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidemark/tidemark/internal/model"
)

const (
	// maxNameBytes leaves room under the engine's 255 for a generation's number.
	maxNameBytes = 240
	maxIDBytes   = 512
	// maxPathBytes leaves room under the engine's 4 KiB for the rest of a request's first line.
	maxPathBytes = 3000
)

// nameProblem says why name cannot be an alias. Besides what the engine
// refuses, such a name could address several indexes at once.
func nameProblem(name string) string {
	if len(name) > maxNameBytes {
		return "it is too long; shorten it"
	}
	return characterProblem(name)
}

func characterProblem(name string) string {
	switch {
	case name == "":
		return "it is empty"
	case name != strings.ToLower(name):
		return "it must be in lower case"
	case strings.ContainsAny(name, `\/*?"<>|,#: `) || strings.ContainsFunc(name, unicode.IsControl):
		return `it must hold no space and none of \ / * ? " < > | , # :`
	case strings.ContainsAny(name[:1], "_-+."):
		return "it must not start with _ - + or ."
	}
	return ""
}

// inPath escapes index names, which esapi puts into the URL as they are.
func inPath(names ...string) []string {
	escaped := make([]string, len(names))
	for i, name := range names {
		escaped[i] = url.PathEscape(name)
	}
	return escaped
}

// fittingPath splits names into lists that each fit in the path of one request.
func fittingPath(names []string) (batches [][]string) {
	size := maxPathBytes
	for _, name := range names {
		length := len(url.PathEscape(name + "*,"))
		size += length
		if size > maxPathBytes {
			batches, size = append(batches, nil), length
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], name)
	}
	return batches
}

func isGeneration(alias, index string) bool {
	number, err := strconv.Atoi(strings.TrimPrefix(index, alias+"-"))
	return err == nil && number > 0 && model.Generation{Alias: alias, Number: number}.Index() == index
}

// idProblem says why no document can have id. Sent, it would fail the whole request.
func idProblem(id string) string {
	switch {
	case id == "":
		return "the document id is empty, which the index does not allow"
	case len(id) > maxIDBytes:
		return "the document id is too long: " + strconv.Itoa(len(id)) + " bytes, where the index allows 512"
	case !utf8.ValidString(id):
		return "the document id is not valid UTF-8"
	}
	return ""
}

// appendQuoted appends text, which is valid UTF-8, as a JSON string.
func appendQuoted(out []byte, text string) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	for i := range len(text) {
		switch b := text[i]; {
		case b == '"' || b == '\\':
			out = append(out, '\\', b)
		case b < ' ':
			out = append(out, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
		default:
			out = append(out, b)
		}
	}
	return append(out, '"')
}

func quoted(text string) []byte { return appendQuoted(nil, text) }
