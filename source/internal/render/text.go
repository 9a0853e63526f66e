package render

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/htmltext"
	"github.com/tidemark/tidemark/source/internal/phpvalue"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// maxHTMLBytes is above the usual limit on a document, since most of a page can be markup and inline images.
const maxHTMLBytes = 16 << 20

// kindOfText maps text by the size of the column that it comes from.
func kindOfText(c *schema.Column) model.FieldKind {
	if c.ShortText() || c.ShortBytes() {
		return model.FieldString
	}
	return model.FieldText
}

// unpadded drops the zeros with which MySQL fills a BINARY(n).
func unpadded(c *schema.Column, value []byte) []byte {
	if c.BaseType == "binary" {
		return bytes.TrimRight(value, "\x00")
	}
	return value
}

// utf8Text is text in a binary column.
type utf8Text struct{ column *schema.Column }

func (t utf8Text) kind() model.FieldKind { return kindOfText(t.column) }
func (utf8Text) String() string          { return "UTF-8 text" }

func (t utf8Text) append(dst []byte, _ *Field, value []byte) ([]byte, bool) {
	return appendString(dst, unpadded(t.column, value)), utf8.Valid(value)
}

// plainText is the text of HTML.
type plainText struct{ column *schema.Column }

func (t plainText) kind() model.FieldKind { return kindOfText(t.column) }
func (plainText) String() string {
	return fmt.Sprintf("HTML in UTF-8, of up to %d MiB", maxHTMLBytes>>20)
}

func (t plainText) append(dst []byte, _ *Field, value []byte) ([]byte, bool) {
	if len(value) > maxHTMLBytes || !utf8.Valid(value) {
		return nil, false
	}
	return appendString(dst, htmltext.Text(unpadded(t.column, value))), true
}

// serializedPHP is what PHP's serialize() gives.
type serializedPHP struct{}

func (serializedPHP) kind() model.FieldKind { return model.FieldOpaque }

func (serializedPHP) String() string {
	return fmt.Sprintf("from PHP's serialize(), in UTF-8 and within %d levels, %d values and %d MiB", phpvalue.MaxDepth, phpvalue.MaxValues, phpvalue.MaxBytes>>20)
}

func (serializedPHP) append(dst []byte, f *Field, value []byte) ([]byte, bool) {
	return phpvalue.AppendJSON(dst, unpadded(f.Column, value))
}
