package config

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	plainText = regexp.MustCompile(`^[\pL_]([\pL\pN_. =-]*[\pL\pN_])?$`)
	notAName  = regexp.MustCompile(`(?i)^(null|true|false|yes|no|on|off|y|n)$`)
)

// QuoteKey writes text as a key that a configuration reads back unchanged.
func QuoteKey(text string) string {
	if plainText.MatchString(text) && !notAName.MatchString(text) {
		return text
	}
	return strconv.Quote(text) // YAML knows all of Go's escapes
}

// Quote is QuoteKey for a value, in which variables would be expanded.
func Quote(text string) string { return QuoteKey(strings.ReplaceAll(text, "${", "$${")) }
