package embedtext

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"
)

// Template is text with the dotted paths of fields in braces. Doubled braces stand for themselves.
type Template struct {
	// literals has one more item than paths: each path stands between two of them.
	literals, paths []string
}

// Parse reads a template, which must name a field.
func Parse(text string) (Template, error) {
	var t Template
	var literal strings.Builder
	for text != "" {
		switch {
		case strings.HasPrefix(text, "{{"), strings.HasPrefix(text, "}}"):
			literal.WriteByte(text[0])
			text = text[2:]
		case text[0] == '{':
			path, rest, closed := strings.Cut(text[1:], "}")
			path = strings.TrimSpace(path)
			if !closed || path == "" || strings.Contains(path, "{") {
				return Template{}, errors.New("a { is not followed by a field's name and }; write {{ for the character itself")
			}
			t.literals, t.paths, text = append(t.literals, literal.String()), append(t.paths, path), rest
			literal.Reset()
		case text[0] == '}':
			return Template{}, errors.New("a } has no { before it; write }} for the character itself")
		default:
			literal.WriteByte(text[0])
			text = text[1:]
		}
	}
	if len(t.paths) == 0 {
		return Template{}, errors.New(`it names no field, so every document would get the same vector; put fields in single braces, as in "{title}"`)
	}
	t.literals = append(t.literals, literal.String())
	return t, nil
}

// Paths are the fields that the template names.
func (t Template) Paths() []string { return t.paths }

// Render fills the template in from a JSON object. Where a path leads to several values, they are joined by commas.
// The result is empty if every field is missing, null or blank: the template's own words say nothing of a document.
func (t Template) Render(body []byte) (string, error) {
	var document map[string]json.RawMessage
	if err := json.Unmarshal(body, &document); err != nil {
		return "", fmt.Errorf("reading the document for its text: %w", err)
	}
	var text strings.Builder
	filled := false
	for i, path := range t.paths {
		var found values
		if err := found.addMembers(document, path); err != nil {
			return "", fmt.Errorf("reading %s for its text: %w", path, err)
		}
		filled = filled || len(found) > 0
		text.WriteString(t.literals[i])
		text.WriteString(strings.Join(found, ", "))
	}
	if !filled {
		return "", nil
	}
	text.WriteString(t.literals[len(t.paths)])
	return strings.TrimSpace(text.String()), nil
}

// values are the texts that a path leads to.
type values []string

// addMembers takes every member if path is empty. A member's own name may have dots.
func (v *values) addMembers(members map[string]json.RawMessage, path string) error {
	if member, has := members[path]; has {
		return v.add(member, "")
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		rest, within := strings.CutPrefix(path, name+".")
		if !within && path != "" {
			continue
		}
		if err := v.add(members[name], rest); err != nil {
			return err
		}
	}
	return nil
}

func (v *values) add(value json.RawMessage, path string) error {
	switch {
	case value[0] == '{':
		var members map[string]json.RawMessage
		if err := json.Unmarshal(value, &members); err != nil {
			return err
		}
		return v.addMembers(members, path)
	case value[0] == '[':
		var items []json.RawMessage
		err := json.Unmarshal(value, &items)
		for _, item := range items {
			err = errors.Join(err, v.add(item, path))
		}
		return err
	case path != "" || bytes.Equal(value, []byte("null")):
	case value[0] == '"':
		var text string
		if err := json.Unmarshal(value, &text); err != nil {
			return err
		}
		if text = strings.TrimSpace(text); text != "" {
			*v = append(*v, text)
		}
	default:
		*v = append(*v, string(value))
	}
	return nil
}
