package bookkeeping

import (
	"bytes"
	"math/big"
	"strconv"
)

// doubleDigits is how many decimal digits a double always holds.
const doubleDigits = 15

// KeepDigits puts quotes around each fraction in a JSON text that a double cannot hold. An engine that takes a field out
// of _source writes the rest anew, with doubles for fractions. It leaves text alone, and indexes it as the same number.
func KeepDigits(body []byte) []byte {
	var quoted []byte
	copied := 0
	for at := 0; at < len(body); at++ {
		switch c := body[at]; {
		case c == '"':
			at = endOfString(body, at)
		case c == '-' || '0' <= c && c <= '9':
			number := body[at : len(body)-len(bytes.TrimLeft(body[at:], "+-.0123456789Ee"))]
			if wouldBeRounded(number) {
				quoted = append(append(append(append(quoted, body[copied:at]...), '"'), number...), '"')
				copied = at + len(number)
			}
			at += len(number) - 1
		}
	}
	if quoted == nil {
		return body
	}
	return append(quoted, body[copied:]...)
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

// wouldBeRounded passes over a number with an exponent, which only a double is written with.
func wouldBeRounded(number []byte) bool {
	if len(number) <= doubleDigits || !bytes.Contains(number, []byte(".")) || bytes.ContainsAny(number, "Ee") {
		return false
	}
	exact, isNumber := new(big.Rat).SetString(string(number))
	if !isNumber {
		return false
	}
	double, _ := exact.Float64()
	rounded, finite := new(big.Rat).SetString(strconv.FormatFloat(double, 'e', -1, 64))
	return !finite || rounded.Cmp(exact) != 0
}
