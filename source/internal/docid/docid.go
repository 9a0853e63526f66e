// Package docid turns keys into document ids and back. Since an id can be read back,
// deletes and reconciles need no record of which row made it.
package docid

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tidemark/tidemark/source/internal/schema"
)

// Template makes ids from the values of some columns of one table.
type Template struct {
	// Key has each column once, in the order of its first use. No two rows that have documents agree in all of them.
	Key schema.Key
	// parts is nil where an id is the key's own encoding.
	parts []Part
}

// Part is some text, or the value of a column.
type Part struct {
	Text   string
	Column *schema.Column
	// UUID writes 16 bytes with hyphens. Swapped undoes the order that UUID_TO_BIN(…, 1) gave them.
	UUID, Swapped bool
	// Printed takes MySQL's text for the value, where that is not its encoding in a key.
	Printed bool
	// Hex takes MySQL's HEX() of the value. Upper writes that, or a UUID, in capitals.
	Hex, Upper bool
}

var placeholder = regexp.MustCompile(`\{([^{}]+)\}`)

var leadingUUID = regexp.MustCompile(`^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// Parse cuts a template into its parts. resolve gives the parts for a name in braces.
// A template with no braces is one name.
func Parse(template string, resolve func(name string) ([]Part, error)) (parts []Part, _ error) {
	if !strings.ContainsAny(template, "{}") {
		template = "{" + template + "}"
	}
	texts := placeholder.Split(template, -1)
	if strings.ContainsAny(strings.Join(texts, ""), "{}") {
		return nil, errors.New("a brace has no partner, or nothing inside")
	}
	for i, match := range placeholder.FindAllStringSubmatch(template, -1) {
		named, err := resolve(strings.TrimSpace(match[1]))
		if err != nil {
			return nil, err
		}
		parts = append(append(parts, Part{Text: texts[i]}), named...)
	}
	return append(parts, Part{Text: texts[len(texts)-1]}), nil
}

// New returns the template of parts, or why its ids could not be read back.
func New(parts []Part) (t Template, _ error) {
	for _, part := range parts {
		switch last := len(t.parts) - 1; {
		case part.Column == nil && part.Text == "":
		case part.Column == nil && last >= 0 && t.parts[last].Column == nil:
			t.parts[last].Text += part.Text
		case part.Column == nil:
			t.parts = append(t.parts, part)
		case slices.Contains(t.Key, part.Column):
			return t, fmt.Errorf("it has %s twice", part.Column.Name)
		case last >= 0 && t.parts[last].Column != nil:
			return t, fmt.Errorf("nothing parts %s from %s", t.parts[last].Column.Name, part.Column.Name)
		default:
			t.parts, t.Key = append(t.parts, part), append(t.Key, part.Column)
		}
	}
	for i, part := range t.parts {
		if !utf8.ValidString(part.Text) {
			return t, fmt.Errorf("%q is not UTF-8 text", part.Text)
		}
		if end := t.endOf(i); part.Column != nil && (end == '\\' || unicode.IsDigit(end)) {
			return t, fmt.Errorf("%q cannot mark the end of %s", end, part.Column.Name)
		}
	}
	if len(t.parts) == 1 && t.parts[0] == (Part{Column: t.parts[0].Column}) {
		t.parts = nil
	}
	return t, nil
}

// OfKey returns the template whose ids are the key's own encoding.
func OfKey(key schema.Key) Template { return Template{Key: key} }

// Outline is what all the ids of a template have in common. The zero value allows any id.
type Outline struct {
	Prefix, Suffix string
	// NumberFirst and NumberLast are set if an integer follows the prefix, or comes before the suffix.
	NumberFirst, NumberLast bool
}

// Outline returns the text before the first column and after the last.
func (t Template) Outline() Outline {
	o := Outline{NumberFirst: t.Key[0].Kind == schema.Integer, NumberLast: t.Key[len(t.Key)-1].Kind == schema.Integer}
	if slices.ContainsFunc(t.parts, func(p Part) bool { return p.Hex }) {
		o = Outline{}
	}
	if !t.Plain() {
		o.Prefix, o.Suffix = t.parts[0].Text, t.parts[len(t.parts)-1].Text
	}
	return o
}

// Allows is false only if the id does not have the outline.
func (o Outline) Allows(id string) bool {
	return o.startsLike(Outline{Prefix: id}) && o.endsLike(Outline{Suffix: id})
}

// Overlaps is false only if no id can have both outlines.
func (o Outline) Overlaps(other Outline) bool {
	return (o.startsLike(other) || other.startsLike(o)) && (o.endsLike(other) || other.endsLike(o))
}

func (o Outline) startsLike(longer Outline) bool {
	rest, starts := strings.CutPrefix(longer.Prefix, o.Prefix)
	return starts && (rest == "" || !o.NumberFirst || strings.ContainsAny(rest[:1], "-0123456789"))
}

func (o Outline) endsLike(longer Outline) bool {
	rest, ends := strings.CutSuffix(longer.Suffix, o.Suffix)
	return ends && (rest == "" || !o.NumberLast || strings.ContainsAny(rest[len(rest)-1:], "0123456789"))
}

// Plain reports whether an id is its key's own encoding.
func (t Template) Plain() bool { return t.parts == nil }

// noEnd equals no character, not even NUL.
const noEnd rune = -1

// endOf returns the character that ends the value at i, or noEnd for the last value.
func (t Template) endOf(i int) rune {
	if i+2 >= len(t.parts) {
		return noEnd
	}
	end, _ := utf8.DecodeRuneInString(t.parts[i+1].Text)
	return end
}

// unescaped is how many bytes at the start of text are known to be the value's own,
// though they may look like its end.
func (p Part) unescaped(text string) int {
	switch {
	case p.Hex:
	case p.UUID || p.Column.UUID(): // bytes of another length still need an id, to be listed as a failure
		return len(leadingUUID.FindString(strings.ToLower(text)))
	case p.Column.Kind == schema.Date:
		return len(time.DateOnly)
	case p.Column.Numeric():
		return 1 // a sign or a digit
	}
	return 0
}

// spell returns an encoded value as the id has it.
func (p Part) spell(value string) string {
	switch {
	case p.UUID:
		value = UUID(value, p.Swapped)
	case p.Hex:
		value = toHex(p.Column, value)
	case p.Printed:
		value = p.Column.Printed(value)
	}
	if p.Upper {
		return strings.ToUpper(value)
	}
	return value
}

// read is the reverse of spell, for text that spell can return.
func (p Part) read(text string) string {
	if p.Upper {
		text = strings.ToLower(text)
	}
	switch {
	case p.UUID:
		return fromUUID(text, p.Swapped)
	case p.Hex:
		return fromHex(p.Column, text)
	case p.Printed:
		return p.Column.FromPrinted(text)
	}
	return text
}

// ID returns the id of an encoded key. Where there are several columns, a backslash
// goes before each colon, backslash, and character that would end the value.
func (t Template) ID(encoded string) string {
	if t.Plain() {
		return encoded
	}
	var id strings.Builder
	values := t.Key.Split(encoded)
	for i, part := range t.parts {
		id.WriteString(part.Text)
		if part.Column == nil || len(values) == 0 {
			continue
		}
		value, end := values[0], t.endOf(i)
		values = values[1:]
		value = part.spell(value)
		for at, unescaped := 0, part.unescaped(value); at < len(value); {
			r, size := utf8.DecodeRuneInString(value[at:])
			if len(t.Key) > 1 && at >= unescaped && (r == ':' || r == '\\' || r == end) {
				id.WriteByte('\\')
			}
			id.WriteString(value[at : at+size])
			at += size
		}
	}
	return id.String()
}

// EncodedKey returns the key of an id, and false if no key has that id.
func (t Template) EncodedKey(id string) (string, bool) {
	if t.Plain() {
		return id, true
	}
	rest := id
	if last := t.parts[len(t.parts)-1]; last.Column == nil {
		rest = strings.TrimSuffix(rest, last.Text)
	}
	var values []string
	for i, part := range t.parts {
		rest = strings.TrimPrefix(rest, part.Text)
		if part.Column == nil {
			continue
		}
		value := rest
		if len(t.Key) > 1 {
			value, rest = cut(rest, part.unescaped(rest), t.endOf(i))
		}
		values = append(values, part.read(value))
	}
	encoded := t.Key.Combine(values)
	return encoded, t.ID(encoded) == id
}

// cut returns the text before the first end that is not escaped, and the rest.
func cut(text string, unescaped int, end rune) (_, rest string) {
	at := min(unescaped, len(text))
	value := []byte(text[:at])
	for escaped := false; at < len(text); {
		r, size := utf8.DecodeRuneInString(text[at:])
		if r == end && !escaped {
			break
		}
		escaped = r == '\\' && !escaped
		if !escaped {
			value = append(value, text[at:at+size]...)
		}
		at += size
	}
	return string(value), text[at:]
}

// UUID puts hyphens in 32 hex digits. It leaves anything else as it is.
func UUID(hex string, swapped bool) string {
	if len(hex) != 32 {
		return hex
	}
	if swapped {
		hex = hex[8:16] + hex[4:8] + hex[:4] + hex[16:]
	}
	return hex[:8] + "-" + hex[8:12] + "-" + hex[12:16] + "-" + hex[16:20] + "-" + hex[20:]
}

func fromUUID(text string, swapped bool) string {
	hex := strings.ReplaceAll(text, "-", "")
	if swapped && len(hex) == 32 {
		return hex[12:16] + hex[8:12] + hex[:8] + hex[16:]
	}
	return hex
}
