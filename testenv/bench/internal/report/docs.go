package report

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// These are relative to the repository's root.
const (
	resultsFile = "docs/benchmark.json"
	chartFile   = "docs/ratios.svg"
	pageFile    = "docs/performance.md"
	methodFile  = "testenv/bench/README.md"
	readmeFile  = "README.md"
)

// Publish makes r the committed results of the repository at root, and rewrites all that is made from them.
func (r Results) Publish(root string) error {
	r = r.current()
	files, err := r.documents(root)
	if err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return r.Save(filepath.Join(root, resultsFile))
}

// documents returns what each generated file should hold, by its name.
func (r Results) documents(root string) (map[string]string, error) {
	rows := r.rows()
	var missing []string
	for _, s := range Scenarios(Options{}) {
		if !s.ByName && !slices.ContainsFunc(rows, func(r row) bool { return r.scenario == s.Name }) {
			missing = append(missing, s.Name)
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("the documentation needs more results; add them with make bench ARGS='-scenarios %s'", strings.Join(missing, ","))
	}
	page, pageErr := fill(filepath.Join(root, pageFile), map[string]string{
		"speed":     table(rows, speed),
		"latency":   table(rows, latency),
		"everyday":  cmp.Or(r.everydayTable(rows), "Not measured.\n"),
		"footprint": table(rows, footprint),
		"cpu":       cpuTable(rows),
		"mysql":     table(rows, costToMySQL),
		"sizing":    cmp.Or(r.sizing(rows), "Not measured.\n"),
	})
	readme, readmeErr := fill(filepath.Join(root, readmeFile), map[string]string{"headline": headline(rows)})
	method, methodErr := fill(filepath.Join(root, methodFile), map[string]string{"conditions": r.conditions(rows)})
	return map[string]string{pageFile: page, readmeFile: readme, methodFile: method, chartFile: chart(rows)}, errors.Join(pageErr, readmeErr, methodErr)
}

// fill returns a Markdown file's text with each block put between its markers.
func fill(path string, blocks map[string]string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text := string(content)
	for name, block := range blocks {
		start, end := "<!-- make bench-docs: "+name+" -->", "<!-- end of "+name+" -->"
		before, rest, _ := strings.Cut(text, start)
		_, after, found := strings.Cut(rest, end)
		if !found {
			return "", fmt.Errorf("%s needs the line %s, and after it %s", path, start, end)
		}
		text = before + start + "\n\n" + block + "\n" + end + after
	}
	return text, nil
}
