package docid

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/source/internal/schema"
)

// HasHex reports whether a Part can take MySQL's HEX() of the column.
func HasHex(c *schema.Column) bool {
	return c.Kind == schema.Binary || c.Kind == schema.Integer || c.Kind == schema.Text && (c.Unicode() || c.Charset == "ascii")
}

// toHex returns the lower-case HEX() of an encoded value. Bytes are encoded so already.
func toHex(c *schema.Column, encoded string) string {
	switch {
	case c.Kind == schema.Text:
		return hex.EncodeToString([]byte(encoded))
	case c.Kind == schema.Binary:
		return encoded
	case strings.HasPrefix(encoded, "-"):
		n, _ := strconv.ParseInt(encoded, 10, 64) // what is no number gives another id, and so no row
		return strconv.FormatUint(uint64(n), 16)
	}
	n, _ := strconv.ParseUint(encoded, 10, 64)
	return strconv.FormatUint(n, 16)
}

// fromHex is the reverse of toHex, for text that toHex can return.
func fromHex(c *schema.Column, text string) string {
	switch c.Kind {
	case schema.Text:
		decoded, _ := hex.DecodeString(text)
		return string(decoded)
	case schema.Binary:
		return text
	}
	n, _ := strconv.ParseUint(text, 16, 64)
	if c.Unsigned {
		return strconv.FormatUint(n, 10)
	}
	return strconv.FormatInt(int64(n), 10)
}
