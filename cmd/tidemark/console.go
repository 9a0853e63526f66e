package main

import (
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"
	"golang.org/x/text/width"
)

const eraseToEnd = "\x1b[K"

// console is standard error. On a terminal it keeps one line of progress below
// whatever else is written.
type console struct {
	out io.Writer
	// columns is nil when out is not a terminal that can redraw a line.
	columns func() int

	mu   sync.Mutex
	line string
}

func newConsole(out io.Writer) *console {
	c := &console{out: out}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		c.columns = func() int {
			if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
				return columns
			}
			return 80
		}
	}
	return c
}

func (c *console) Write(text []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.line == "" {
		return c.out.Write(text)
	}
	_, err := fmt.Fprintf(c.out, "\r%s%s%s", eraseToEnd, text, c.line)
	return len(text), err
}

// draw replaces the line of progress; "" removes it.
func (c *console) draw(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if line == "" && c.line == "" {
		return
	}
	// A line that wraps cannot be drawn over.
	c.line = clip(line, c.columns()-1)
	fmt.Fprintf(c.out, "\r%s%s", c.line, eraseToEnd)
}

func clip(line string, columns int) string {
	for i, r := range line {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns--
		}
		columns--
		if columns < 0 {
			return line[:i]
		}
	}
	return line
}
