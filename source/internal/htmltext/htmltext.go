// Package htmltext gives the text that a reader of some HTML sees.
package htmltext

import (
	"bytes"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Text drops tags, comments, scripts and styles, decodes entities, and puts one line break between blocks. It reads
// tokens and builds no tree, so it takes linear time, and any nesting or number of unclosed tags.
func Text(source []byte) []byte {
	var w writer
	tokens := html.NewTokenizer(bytes.NewReader(source))
	for {
		switch kind := tokens.Next(); kind {
		case html.ErrorToken: // in memory, only the end
			return bytes.TrimRight(w.text, " \t\n")
		case html.TextToken:
			w.write(tokens.Text())
		case html.StartTagToken, html.EndTagToken, html.SelfClosingTagToken:
			name, _ := tokens.TagName()
			element := atom.Lookup(name)
			if kind == html.SelfClosingTagToken || holdsFallback(element) {
				tokens.NextIsNotRawText()
			}
			w.tag(kind, element)
		default: // a comment or a doctype
		}
	}
}

type writer struct {
	text []byte
	// gap is the space or line break that is owed before more text, or zero.
	gap byte
	// unseen and preformatted count the open elements of those kinds.
	unseen, preformatted int
}

func (w *writer) tag(kind html.TokenType, element atom.Atom) {
	var opened int
	if kind == html.StartTagToken {
		opened = 1
	} else if kind == html.EndTagToken {
		opened = -1
	}
	if element == atom.Script || element == atom.Style || element == atom.Template {
		w.unseen = max(0, w.unseen+opened)
	} else if element == atom.Pre {
		w.preformatted = max(0, w.preformatted+opened)
	}
	if blocks[element] && w.unseen == 0 {
		w.gap = '\n'
	}
}

func (w *writer) write(text []byte) {
	if w.unseen > 0 {
		return
	}
	for _, b := range text {
		atStartOfBlock := w.gap == '\n' || len(w.text) == 0
		isSpace := b == ' ' || b == '\t' || b == '\n' || b == '\r' || b == '\f'
		if isSpace && (w.preformatted == 0 || b == '\n' && atStartOfBlock) {
			if !atStartOfBlock {
				w.gap = ' '
			}
			continue
		}
		if w.gap != 0 && len(w.text) > 0 && w.text[len(w.text)-1] != '\n' {
			w.text = append(w.text, w.gap)
		}
		w.text, w.gap = append(w.text, b), 0
	}
}

// holdsFallback is true of the elements whose markup the tokenizer would give as text.
func holdsFallback(element atom.Atom) bool {
	return element == atom.Noscript || element == atom.Iframe || element == atom.Noembed || element == atom.Noframes
}

// blocks are the elements that part the text before them from the text after.
var blocks = map[atom.Atom]bool{
	atom.Address: true, atom.Article: true, atom.Aside: true, atom.Blockquote: true, atom.Body: true, atom.Br: true, atom.Caption: true,
	atom.Center: true, atom.Dd: true, atom.Details: true, atom.Dialog: true, atom.Div: true, atom.Dl: true, atom.Dt: true,
	atom.Fieldset: true, atom.Figcaption: true, atom.Figure: true, atom.Footer: true, atom.Form: true,
	atom.H1: true, atom.H2: true, atom.H3: true, atom.H4: true, atom.H5: true, atom.H6: true, atom.Header: true, atom.Hgroup: true,
	atom.Hr: true, atom.Iframe: true, atom.Legend: true, atom.Li: true, atom.Main: true, atom.Menu: true, atom.Nav: true, atom.Ol: true,
	atom.Option: true, atom.P: true, atom.Pre: true, atom.Section: true, atom.Select: true, atom.Summary: true, atom.Table: true,
	atom.Td: true, atom.Textarea: true, atom.Th: true, atom.Title: true, atom.Tr: true, atom.Ul: true,
}
