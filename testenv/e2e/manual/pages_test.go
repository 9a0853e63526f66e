package manual

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const repository = "../../.."

// page is a Markdown file, split into its fenced blocks and the rest.
type page struct {
	path   string // from the repository's root
	prose  string
	blocks []block
}

type block struct {
	language, text string
	line           int // of the opening fence
	section        int // counts the headings between the title and it
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(repository, path))
	if err != nil {
		t.Fatal(err)
	}
	p := page{path: path}
	var open *block
	indent := ""
	for i, line := range strings.SplitAfter(string(data), "\n") {
		language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case isFence && open == nil:
			open, indent = &block{language: language, line: i + 1, section: len(p.anchors()) - 1}, line[:strings.Index(line, "`")]
		case isFence:
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.text += strings.TrimPrefix(line, indent)
		default:
			p.prose += line
		}
	}
	if open != nil {
		t.Fatalf("%s:%d: the block is not closed", path, open.line)
	}
	return p
}

// manual is the README and every page under docs.
func manual(t *testing.T) []page {
	t.Helper()
	return pagesAt(t, "README.md", "docs/*.md")
}

// pagesAt reads the files that match the patterns, which start at the repository's root.
func pagesAt(t *testing.T, patterns ...string) (pages []page) {
	t.Helper()
	for _, pattern := range patterns {
		paths, err := fs.Glob(os.DirFS(repository), pattern)
		if err != nil || len(paths) == 0 {
			t.Fatalf("found no pages at %s: %v", pattern, err)
		}
		for _, path := range paths {
			pages = append(pages, readPage(t, path))
		}
	}
	return pages
}

var (
	relativeLink = regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)\s]*))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ +(.*)`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors names the headings as GitHub does.
func (p page) anchors() (anchors []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(p.prose, -1) {
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		seen[anchor]++
		if seen[anchor] > 1 {
			anchor = fmt.Sprintf("%s-%d", anchor, seen[anchor]-1)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

// It reads the contributors' pages as well as the manual.
func TestDocsLinks(t *testing.T) {
	pages := pagesAt(t, "*.md", "*/*.md", "*/*/*.md")
	checked := 0
	for _, p := range pages {
		for _, link := range relativeLink.FindAllStringSubmatch(p.prose, -1) {
			checked++
			target, anchor := p.path, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(p.path), link[1])
			}
			if _, err := os.Stat(filepath.Join(repository, target)); err != nil {
				t.Errorf("%s links to %s: %v", p.path, link[1], err)
			} else if anchor != "" && !slices.Contains(readPage(t, target).anchors(), anchor) {
				t.Errorf("%s links to #%s, which is no heading of %s", p.path, anchor, target)
			}
		}
	}
	if checked == 0 {
		t.Error("found no links")
	}
}
