package config

import (
	"bytes"
	"math/big"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/textfile"
)

type kind int

const (
	absent kind = iota // not written, or null
	scalar
	list
	mapping
)

// value is one place in the file. Its readers record a mistake and return a
// harmless result, so callers need no error handling.
type value struct {
	file      *file
	key, path string
	line      int
	kind      kind
	// written is a scalar before its variables are expanded. Messages quote
	// this form, which holds nothing from the environment.
	written  string
	quoted   bool
	children []*value
	// binding is set under a for_each, and writtenKey is then key with its placeholders.
	binding    *binding
	writtenKey string
}

func (v *value) fail(format string, args ...any) { v.file.fail(v.line, v.path, format, args...) }

func (v *value) given() bool { return v.kind != absent }

func (v *value) pathOf(key string) string {
	if v.path == "" {
		return key
	}
	return v.path + "." + key
}

// exact returns a scalar with its variables expanded, spaces and all.
func (v *value) exact() string { return v.filled(asItIs) }

func (v *value) text() string { return strings.TrimSpace(v.exact()) }

func (v *value) textOr(fallback string) string {
	if text := v.text(); text != "" {
		return text
	}
	return fallback
}

func (v *value) required(what string) string {
	text := v.text()
	if text == "" {
		v.fail("missing: give %s", what)
	}
	return text
}

// items returns a list's values. A lone value is a list of one.
func (v *value) items() []*value {
	switch v.kind {
	case list:
		return v.children
	case absent:
		return nil
	default:
		return []*value{v}
	}
}

// names reads a list, or a lone value with commas between its items.
func (v *value) names() (names []string) {
	if v.kind != list {
		text := v.filled(func(name, value string) string {
			if strings.Contains(value, ",") {
				v.fail("{%s} has a comma, which would part two names here; write a list in [ ]", name)
			}
			return value
		})
		for name := range strings.SplitSeq(text, ",") {
			name = strings.TrimSpace(name)
			if name != "" {
				names = append(names, name)
			}
		}
		return names
	}
	for _, item := range v.children {
		names = append(names, item.required("a name, in quotes if it is null or ~"))
	}
	return names
}

func (v *value) entries() []*value {
	if v.kind == mapping {
		return v.children
	}
	if v.given() {
		v.fail("expected keys with values here, each written `key: value`")
	}
	return nil
}

// choice returns one of the options; the first is the default.
func (v *value) choice(options ...string) string {
	text := v.textOr(options[0])
	i := slices.IndexFunc(options, func(option string) bool { return fold(option) == fold(text) })
	if i < 0 {
		v.fail("%q is not one of: %s", v.written, strings.Join(options, ", "))
	}
	return options[max(i, 0)]
}

// fold drops the differences between page_size, page-size and pageSize.
func fold(word string) string { return separators.Replace(strings.ToLower(word)) }

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func parseBool(text string) (truth, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, true
	case "false", "no", "off", "0":
		return false, true
	}
	return false, false
}

func (v *value) flag() bool { return v.flagOr(false) }

func (v *value) flagOr(fallback bool) bool {
	truth, ok := parseBool(v.textOr(strconv.FormatBool(fallback)))
	if !ok {
		v.fail("%q is neither true nor false", v.written)
	}
	return truth
}

// The exponent is short, so that no number takes long to write out.
var decimal = regexp.MustCompile(`^[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)

func parseDecimal(text string) (*big.Rat, bool) {
	if len(text) > 400 || !decimal.MatchString(text) {
		return nil, false
	}
	return new(big.Rat).SetString(strings.ReplaceAll(text, "_", ""))
}

var groupedByDots = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)

func (v *value) integer(fallback, least, most int) int {
	text := v.text()
	if text == "" {
		return fallback
	}
	number, ok := parseDecimal(text)
	// 2.000 is two to some people and two thousand to others.
	if !ok || !number.IsInt() || groupedByDots.MatchString(text) {
		v.fail("%q is not a whole number; write digits only, such as 2000", v.written)
		return fallback
	}
	if n := number.Num(); !n.IsInt64() || n.Int64() < int64(least) || n.Int64() > int64(most) {
		v.fail("%s is out of range; it must be from %d to %d", v.written, least, most)
		return fallback
	}
	return int(number.Num().Int64())
}

func (v *value) duration(fallback, least, most time.Duration) time.Duration {
	text := v.text()
	if text == "" {
		return fallback
	}
	d, ok := ParseDuration(text)
	if !ok {
		v.fail("%q is not a duration; give a number and a unit, such as 500ms, 10s, 2m, 1h or 7d", v.written)
	} else if d < least || d > most {
		v.fail("%s is out of range; it must be from %s to %s", v.written, formatDuration(least), formatDuration(most))
	}
	return d
}

func (v *value) size(fallback, least, most int) int {
	text := v.text()
	if text == "" {
		return fallback
	}
	count, ok := parseSize(text)
	if !ok {
		v.fail("%q is not a size; write it like 8MiB, 500KB or 1048576", v.written)
	} else if count < int64(least) || count > int64(most) {
		v.fail("%s is out of range; it must be from %d to %d bytes", v.written, least, most)
	}
	return int(count)
}

// contents reads the file that the value names.
func (v *value) contents() []byte {
	if v.text() == "" {
		return nil
	}
	data, err := textfile.Read(v.filePath())
	start := "the configuration's folder"
	if v.file.dir == "" {
		start = "the working directory"
	}
	if err != nil {
		v.fail("cannot read the file that it names: %v; a relative path starts in %s", err, start)
	} else if len(bytes.TrimSpace(data)) == 0 {
		v.fail("the file that it names is empty")
	}
	return data
}

func (v *value) filePath() string {
	if filepath.IsAbs(v.text()) {
		return v.text()
	}
	return filepath.Join(v.file.dir, v.text())
}

// loaded describes the file that the value names, so that it can be read again from any working directory.
func (v *value) loaded(contents []byte) *login.File {
	path, err := filepath.Abs(v.filePath())
	if err != nil {
		v.fail("cannot find the file that it names: %v", err)
	}
	return login.NewFile(v.path, path, contents)
}
