package render

import (
	"bytes"
	"encoding/json"
	"regexp"
	"unicode/utf8"
)

func labelOf(name string) []byte { return append(appendString(nil, []byte(name)), ':') }

var plainInJSON = func() (plain [256]bool) {
	for b := ' '; b < utf8.RuneSelf; b++ {
		plain[b] = b != '"' && b != '\\'
	}
	return plain
}()

func appendString(dst, text []byte) []byte {
	const digits = "0123456789abcdef"
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(text); {
		b := text[i]
		if plainInJSON[b] {
			i++
			continue
		}
		if b >= utf8.RuneSelf {
			if _, size := utf8.DecodeRune(text[i:]); size > 1 {
				i += size
				continue
			}
		}
		dst = append(dst, text[copied:i]...)
		switch {
		case b >= utf8.RuneSelf:
			dst = utf8.AppendRune(dst, utf8.RuneError)
		case b >= ' ':
			dst = append(dst, '\\', b)
		case b == '\n':
			dst = append(dst, '\\', 'n')
		default:
			dst = append(dst, '\\', 'u', '0', '0', digits[b>>4], digits[b&0xf])
		}
		i++
		copied = i
	}
	return append(append(dst, text[copied:]...), '"')
}

func appendSet(dst, labels []byte) []byte {
	dst = append(dst, '[')
	for len(labels) > 0 {
		var label []byte
		label, labels, _ = bytes.Cut(labels, []byte{','})
		dst = appendString(dst, label)
		if len(labels) > 0 {
			dst = append(dst, ',')
		}
	}
	return append(dst, ']')
}

// appendJSON keeps a value on one line, as a bulk request needs. MariaDB stores
// the text as it was given, and does not always check it.
func appendJSON(dst, value []byte) []byte {
	out := bytes.NewBuffer(dst)
	if !utf8.Valid(value) || json.Compact(out, value) != nil && json.Compact(out, zeroFilled.ReplaceAll(value, []byte("$1$2$3"))) != nil {
		return appendString(dst, value)
	}
	return out.Bytes()
}

// zeroFilled matches a string, or the zeros that MariaDB's JSON functions leave before a ZEROFILL number.
var zeroFilled = regexp.MustCompile(`("(?:[^"\\]|\\.)*")|([\[,:] *)0+(\d)`)
