package config

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark/tidemark/internal/textfile"
)

// Limits on a file once its aliases are written out.
const (
	maxDepth     = 64
	maxValues    = 100_000
	maxTextBytes = 4 * textfile.MaxBytes
)

// resolver turns YAML nodes into values, with aliases and merges written out.
type resolver struct {
	*file
	// open holds the nodes being resolved: meeting one again is a cycle.
	open          map[*yaml.Node]bool
	values, bytes int
}

func (r *resolver) resolve(node *yaml.Node, path string, depth int) *value {
	v := &value{file: r.file, path: path, line: node.Line}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	r.values++
	r.bytes += len(node.Value) + len(path)/16
	switch {
	case r.values > maxValues || r.bytes > maxTextBytes:
		r.fail(v.line, "", "with its aliases written out, the configuration has more than %d values or %d MiB", maxValues, maxTextBytes>>20)
		return v
	case r.open[node]:
		v.fail("this alias is inside its own anchor, so it would never end")
		return v
	case depth > maxDepth:
		r.fail(v.line, "", "the configuration is nested more than %d levels deep", maxDepth)
		return v
	case node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!"):
		v.fail("YAML reads a value that starts with ! as a tag; put it in quotes")
		return v
	}
	r.open[node] = true
	defer delete(r.open, node)
	switch {
	case node.Kind == yaml.MappingNode:
		v.kind = mapping
		r.resolveEntries(v, node, depth)
	case node.Kind == yaml.SequenceNode:
		v.kind = list
		for i, item := range node.Content {
			v.children = append(v.children, r.resolve(item, fmt.Sprintf("%s[%d]", path, i), depth+1))
		}
	case node.ShortTag() != "!!null":
		v.kind, v.written = scalar, node.Value
		v.quoted = node.Style != 0 && node.ShortTag() == "!!str"
	case node.Anchor != "" && node.Value == "":
		v.fail("YAML reads a value that starts with & as an anchor; put it in quotes")
	}
	return v
}

// resolveEntries lets a mapping's own keys win over merged ones, and earlier
// merges over later ones.
func (r *resolver) resolveEntries(v *value, node *yaml.Node, depth int) {
	lines := map[string]int{}
	var merges []*yaml.Node
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, content := node.Content[i], node.Content[i+1]
		line := key.Line
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		first, repeated := lines[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			r.fail(line, v.path, "a key must be plain text; put a value that starts with { in quotes")
		case key.ShortTag() == "!!merge" && content.Kind == yaml.SequenceNode:
			merges = append(merges, content.Content...)
		case key.ShortTag() == "!!merge":
			merges = append(merges, content)
		case repeated:
			r.fail(line, v.pathOf(key.Value), "the key is given twice, first on line %d; keep one", first)
		default:
			lines[key.Value] = line
			child := r.resolve(content, v.pathOf(key.Value), depth+1)
			child.key, child.line = key.Value, line
			v.children = append(v.children, child)
		}
	}
	for _, source := range merges {
		merged := r.resolve(source, v.path, depth+1)
		if merged.kind != mapping {
			if len(r.mistakes) == 0 {
				merged.fail("<< merges keys, so it needs a mapping or a list of mappings")
			}
			continue
		}
		for _, child := range merged.children {
			if _, own := lines[child.key]; !own {
				lines[child.key] = child.line
				v.children = append(v.children, child)
			}
		}
	}
}
