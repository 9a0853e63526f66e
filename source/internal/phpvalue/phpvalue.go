// Package phpvalue turns the output of PHP's serialize() into JSON. "Forms" in source/README.md says why no library does it.
package phpvalue

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	fastjson "github.com/segmentio/encoding/json"
)

// The limits hold with references written out, so that a short value cannot give a huge document.
const (
	MaxDepth  = 64
	MaxValues = 100_000
	MaxBytes  = 16 << 20
)

// AppendJSON reports false for text that is not one whole value, that JSON cannot hold, or that is past a limit.
func AppendJSON(dst, text []byte) ([]byte, bool) {
	if len(text) > MaxBytes {
		return dst, false
	}
	p := parser{rest: text}
	v := p.value(0)
	if p.failed || len(bytes.TrimSpace(p.rest)) > 0 {
		return dst, false
	}
	w := writer{json: dst, maxLength: len(dst) + MaxBytes}
	if !w.write(v, 0) {
		return dst, false
	}
	return w.json, true
}

// value is a scalar, an array or an object.
type value struct {
	// scalar is JSON, or nil for the other two.
	scalar  []byte
	members []member
	isList  bool
}

type member struct {
	name  string
	value *value
}

// parser goes on giving zero values once it has failed, so that only its loops need check.
type parser struct {
	rest   []byte
	failed bool
	// numbered has the values in the order by which references count them.
	numbered []*value
}

func (p *parser) require(holds bool) {
	if !holds {
		p.failed, p.rest = true, nil
	}
}

// accept passes over a prefix, if it is there.
func (p *parser) accept(prefix string) bool {
	rest, found := bytes.CutPrefix(p.rest, []byte(prefix))
	p.rest = rest
	return found
}

// until returns what comes before a mark, and passes over both.
func (p *parser) until(mark string) string {
	before, after, found := bytes.Cut(p.rest, []byte(mark))
	p.rest = after
	p.require(found)
	return string(before)
}

func (p *parser) integer(mark string) int64 {
	n, err := strconv.ParseInt(p.until(mark), 10, 64)
	p.require(err == nil)
	return n
}

// text reads a length in bytes, and so many bytes between quotes. Nothing in them is escaped.
func (p *parser) text(mark string) string {
	length := p.integer(`:"`)
	p.require(length >= 0 && length <= int64(len(p.rest)))
	if p.failed {
		return ""
	}
	text := p.rest[:length]
	p.rest = p.rest[length:]
	p.require(p.accept(`"`+mark) && utf8.Valid(text))
	return string(text)
}

func (p *parser) value(depth int) *value {
	v := &value{}
	if p.accept("R:") { // the one kind that takes no number of its own
		return p.reference()
	}
	if p.accept("r:") {
		v = p.reference()
		p.number(v)
		return v
	}
	p.number(v)
	switch {
	case p.accept("N;"):
		v.scalar = []byte("null")
	case p.accept("b:0;"):
		v.scalar = []byte("false")
	case p.accept("b:1;"):
		v.scalar = []byte("true")
	case p.accept("i:"):
		v.scalar = strconv.AppendInt(nil, p.integer(";"), 10)
	case p.accept("d:"):
		number, err := strconv.ParseFloat(p.until(";"), 64)
		p.require(err == nil && !math.IsInf(number, 0) && !math.IsNaN(number))
		v.scalar, _ = json.Marshal(number) // a finite number always encodes
	case p.accept("s:"):
		v.scalar = quoted(p.text(";"))
	case p.accept("E:"):
		v.scalar = quoted(after(p.text(";"), ':'))
	case p.accept("a:"):
		v.members = p.members(depth, func(key string) string { return key })
		v.isList = countsFromZero(v.members)
	case p.accept("O:"):
		p.text(":")
		// A property that is not public has its class, or a star, between two NULs before its name.
		v.members = p.members(depth, func(key string) string { return after(key, 0) })
	default:
		p.require(false)
	}
	return v
}

func (p *parser) number(v *value) {
	p.numbered = append(p.numbered, v)
	p.require(len(p.numbered) <= MaxValues)
}

func (p *parser) reference() *value {
	n := p.integer(";")
	p.require(n >= 1 && n <= int64(len(p.numbered)))
	if p.failed {
		return &value{}
	}
	return p.numbered[n-1]
}

// members lets the last of two with one name win, as PHP does. The engine would refuse both.
func (p *parser) members(depth int, nameOf func(key string) string) (members []member) {
	count := p.integer(":{")
	p.require(count >= 0 && count <= MaxValues && depth < MaxDepth)
	places := map[string]int{}
	for ; count > 0 && !p.failed; count-- {
		name := nameOf(p.key())
		v := p.value(depth + 1)
		if at, repeated := places[name]; repeated {
			members[at].value = v
		} else {
			places[name], members = len(members), append(members, member{name, v})
		}
	}
	p.require(p.accept("}"))
	return members
}

func (p *parser) key() string {
	if p.accept("i:") {
		return strconv.FormatInt(p.integer(";"), 10)
	}
	p.require(p.accept("s:"))
	return p.text(";")
}

func countsFromZero(members []member) bool {
	for i, m := range members {
		if m.name != strconv.Itoa(i) {
			return false
		}
	}
	return true
}

// after returns what follows the last mark, or the whole text.
func after(text string, mark byte) string { return text[strings.LastIndexByte(text, mark)+1:] }

func quoted(text string) []byte { return fastjson.AppendEscape(nil, text, 0) }

// writer checks the limits again, since references repeat values and may form a loop.
type writer struct {
	json              []byte
	maxLength, values int
}

func (w *writer) write(v *value, depth int) bool {
	w.values++
	w.json = append(w.json, v.scalar...)
	if w.values > MaxValues || len(w.json) > w.maxLength || v.scalar == nil && depth == MaxDepth {
		return false
	}
	if v.scalar != nil {
		return true
	}
	brackets := "{}"
	if v.isList {
		brackets = "[]"
	}
	w.json = append(w.json, brackets[0])
	for i, m := range v.members {
		if i > 0 {
			w.json = append(w.json, ',')
		}
		if !v.isList {
			w.json = append(append(w.json, quoted(m.name)...), ':')
		}
		if !w.write(m.value, depth+1) {
			return false
		}
	}
	w.json = append(w.json, brackets[1])
	return true
}
