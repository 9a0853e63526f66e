// Package rawjson holds JSON whose values Tidemark passes on without decoding them.
package rawjson

import (
	"encoding/json"
	"strconv"
	"strings"

	fastjson "github.com/segmentio/encoding/json"
)

// Number returns a positive parameter, or else fallback.
func (o Object) Number(key string, fallback int) int {
	if n, err := strconv.Atoi(o.Text(key)); err == nil && n > 0 {
		return n
	}
	return fallback
}

// Object is a JSON object whose values we pass on as they are.
type Object map[string]json.RawMessage

// Text returns a scalar parameter, which the engine takes quoted or not.
func (o Object) Text(key string) string { return strings.Trim(string(o[key]), `"`) }

// Quoted returns text as a JSON string.
func Quoted(text string) []byte { return fastjson.AppendEscape(nil, text, 0) }
