package config

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/tidemark/tidemark/internal/login"
)

// section is a mapping whose keys are ours. Asking for a key is what makes it
// known, so there is no second list of keys to keep in step.
type section struct {
	*value
	known []string
}

func (v *value) section() *section {
	v.entries()
	return &section{value: v}
}

func (s *section) get(key string) *value {
	if !slices.Contains(s.known, key) {
		s.known = append(s.known, key)
	}
	if s.kind != mapping && s.given() {
		// The section is the mistake; what it therefore lacks is not reported.
		return &value{file: s.file, path: s.path, line: s.line}
	}
	for _, child := range s.children {
		if child.key == key {
			return child
		}
	}
	return &value{file: s.file, key: key, path: s.pathOf(key), line: s.line}
}

// secret reads key, or the file that key_file names, which it notes in files.
func (s *section) secret(key string, files *login.Files) Secret {
	inline, named := s.get(key), s.get(key+"_file")
	secret := inline.exact()
	if named.text() == "" {
		return Secret(secret)
	}
	if secret != "" {
		named.fail("give %s or %[1]s_file, not both", key)
	}
	contents := named.contents()
	files.Secret = named.loaded(contents)
	text, err := login.ParseSecret(contents)
	if err != nil {
		named.fail("cannot read the file that it names: %v", err)
	}
	return Secret(text)
}

// close reports the keys that nobody asked for.
func (s *section) close() {
	if s.kind != mapping {
		return
	}
	for _, child := range s.children {
		// Keys that start with x- are a place to keep anchors.
		if slices.Contains(s.known, child.key) || s.path == "" && (strings.HasPrefix(child.key, "x-") || child.key == "$schema") {
			continue
		}
		near := nearest(child.key, s.known)
		switch {
		case !child.given() && (near == "" || strings.ContainsAny(child.key, ":=")):
			// It may be part of a password, cut off by a comma or joined to its key.
			s.file.fail(child.line, s.path, "a key here is unknown and has no value; put a space after each colon, and quotes around a value with a comma")
		case near != "":
			child.fail("unknown key; did you mean %s?", near)
		default:
			child.fail("unknown key; the keys here are: %s", strings.Join(s.known, ", "))
		}
	}
}

// nearest returns the known key that word was most likely meant to be, or "".
func nearest(word string, known []string) (best string) {
	word = fold(word)
	if len(word) < 2 || len(word) > 64 {
		return ""
	}
	least := max(2, len(word)/3) + 1
	for _, key := range known {
		folded := fold(key)
		d := levenshtein.ComputeDistance(word, folded)
		if strings.HasPrefix(folded, word) || strings.HasSuffix(word, folded) {
			d = min(d, 2)
		}
		if d < least && d < len(word) {
			best, least = key, d
		}
	}
	return best
}
