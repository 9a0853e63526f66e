package login

import (
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/tidemark/tidemark/internal/textfile"
)

// Files are those that a server's login was read from. Any may be nil.
type Files struct {
	Secret, CA, Certificate, Key *File
	// ChainOnly is set if the server's name goes unchecked.
	ChainOnly bool
}

// File is a file that the configuration names.
type File struct {
	key, path string
	// loaded is behind a pointer, so that printing a File does not show it.
	loaded *string
}

// NewFile records what the file of a configuration key held when it was loaded.
func NewFile(key, path string, contents []byte) *File {
	return &File{key: key, path: path, loaded: new(string(contents))}
}

// watched is a value that is parsed from files, and again whenever they have changed.
type watched[T any] struct {
	files []*File
	parse func(contents []string) (T, error)
	log   *slog.Logger

	mu sync.Mutex
	// seen is what the files held at the last look, usable or not.
	seen []string
	// latest is nil until the files have held a usable value other than the configured one.
	latest *T
	// warned is the last complaint, which is not repeated.
	warned string
}

func watch[T any](parse func([]string) (T, error), log *slog.Logger, files ...*File) *watched[T] {
	w := &watched[T]{files: files, parse: parse, log: log}
	for _, f := range files {
		if f == nil {
			return nil
		}
		// A pipe, such as /dev/stdin, can be read only once.
		if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() {
			return nil
		}
		w.seen = append(w.seen, *f.loaded)
	}
	return w
}

// current returns the same pointer for as long as the files are unchanged. Files that
// cannot be used may be in the middle of their replacement, so the last value stands.
func (w *watched[T]) current() *T {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.refresh(); err != nil && err.Error() != w.warned {
		w.warned = err.Error()
		w.log.Warn("cannot use a login's file as it is now; keeping what it held before", "key", w.files[0].key, "error", err)
	}
	return w.latest
}

func (w *watched[T]) refresh() error {
	contents := make([]string, len(w.files))
	for i, f := range w.files {
		data, err := textfile.Read(f.path)
		if err != nil {
			return err
		}
		contents[i] = string(data)
	}
	if slices.Equal(contents, w.seen) {
		return nil
	}
	w.seen = contents
	value, err := w.parse(contents)
	if err != nil {
		return err
	}
	w.latest, w.warned = &value, ""
	w.log.Info("a login's file has changed; new connections use it", "key", w.files[0].key)
	return nil
}

// ParseSecret returns the password or key in a file.
func ParseSecret(contents []byte) (string, error) {
	text, err := textfile.Decode(contents)
	return strings.TrimRight(text, "\n"), err
}

func parseSecret(contents []string) (string, error) {
	secret, err := ParseSecret([]byte(contents[0]))
	if err == nil && strings.TrimSpace(secret) == "" {
		err = errors.New("it is empty")
	}
	return secret, err
}
