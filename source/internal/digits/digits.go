// Package digits keeps numbers exact in an index with the bookkeeping field. To take that field out of _source, the engine
// writes the rest anew, with doubles for fractions. It leaves text alone, and a numeric field indexes text as the same number.
package digits

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// doubleDigits is how many decimal digits a double always holds.
const doubleDigits = 15

// Keep puts quotes around each number in a compact JSON object that a double cannot hold. It fails where
// the quotes would change the field's type. It asks for the index only if there is such a number.
func Keep(body []byte, index func() Index) ([]byte, error) {
	var quoted []byte
	// labels has the name of the present member of each open object.
	labels, copied := make([][]byte, 0, 8), 0
	for at := 0; at < len(body); at++ {
		switch c := body[at]; {
		case c == '{':
			labels = append(labels, nil)
		case c == '}':
			labels = labels[:len(labels)-1]
		case c == '"':
			opening := at
			at = endOfString(body, at)
			if at+1 < len(body) && body[at+1] == ':' {
				labels[len(labels)-1] = body[opening : at+1]
			}
		case c == '-' || '0' <= c && c <= '9':
			start, number := at, body[at:len(body)-len(bytes.TrimLeft(body[at:], "+-.0123456789Ee"))]
			at += len(number) - 1
			if !wouldBeRounded(number) {
				continue
			}
			quote, err := index().takesQuotes(labels)
			if err != nil {
				return nil, err
			}
			if quote {
				quoted = append(append(append(append(quoted, body[copied:start]...), '"'), number...), '"')
				copied = at + 1
			}
		}
	}
	if quoted == nil {
		return body, nil
	}
	return append(quoted, body[copied:]...), nil
}

func (x Index) takesQuotes(labels [][]byte) (bool, error) {
	path := make([]string, len(labels))
	for i, label := range labels {
		if err := json.Unmarshal(label, &path[i]); err != nil {
			return false, fmt.Errorf("read the name of a field: %w", err)
		}
	}
	return x.takesText(path)
}

func endOfString(body []byte, opening int) int {
	at := opening + 1
	for ; at < len(body) && body[at] != '"'; at++ {
		if body[at] == '\\' {
			at++
		}
	}
	return at
}

// wouldBeRounded is false for an integer, which the engine copies at any length.
func wouldBeRounded(number []byte) bool {
	if !bytes.ContainsAny(number, "Ee") && (len(number) <= doubleDigits || !bytes.Contains(number, []byte("."))) {
		return false
	}
	double, err := strconv.ParseFloat(string(number), 64)
	return err != nil || significant(string(number)) != significant(strconv.FormatFloat(double, 'e', -1, 64))
}

// significant returns a number's digits, without the zeros at either end.
func significant(number string) string {
	if exponent := strings.IndexAny(number, "Ee"); exponent >= 0 {
		number = number[:exponent]
	}
	return strings.Trim(strings.Replace(number, ".", "", 1), "-0")
}
