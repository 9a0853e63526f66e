// Package urltext puts users' text into URLs.
package urltext

import (
	"net/url"
	"strings"
)

// Escape makes text safe in any part of a URL. A plus means a space only in a query, so none is written.
func Escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
