package product

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Overlay writes a patched copy of a source file into dir, and returns the value for go build's -overlay.
// patches maps text that occurs once in the file to what replaces it.
func Overlay(dir, file string, patches map[string]string) (string, error) {
	original, err := filepath.Abs(file)
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	source := string(content)
	for old, replacement := range patches {
		if n := strings.Count(source, old); n != 1 {
			return "", fmt.Errorf("the patch no longer applies: %s has %q %d times, want once; update the mutant", file, old, n)
		}
		source = strings.Replace(source, old, replacement, 1)
	}
	patched, overlay := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json")
	replacements, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: patched}})
	return overlay, errors.Join(err, os.WriteFile(patched, []byte(source), 0o600), os.WriteFile(overlay, replacements, 0o600))
}
