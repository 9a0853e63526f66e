// Package textfile reads the small text files that users write.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 1 << 20

// ErrTooLarge is for a file over MaxBytes.
var ErrTooLarge = errors.New("it is larger than 1 MiB")

// Read leaves the path out of its errors: a secret may stand in its place.
func Read(path string) (data []byte, err error) {
	defer func() {
		if withPath, ok := errors.AsType[*fs.PathError](err); ok {
			err = withPath.Err
		}
	}()
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if data, err = io.ReadAll(io.LimitReader(f, MaxBytes+1)); len(data) > MaxBytes {
		return nil, ErrTooLarge
	}
	return data, err
}

// Decode turns what editors and shells save into UTF-8 with plain newlines.
func Decode(data []byte) (_ string, err error) {
	switch {
	case len(data) < 2:
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		data, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		data, err = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	}
	if err != nil {
		return "", err
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimLeft(string(data), "\ufeff"))
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", fmt.Errorf("line %d is not UTF-8 or UTF-16 text; save the file as UTF-8", i+1)
		}
	}
	return text, nil
}
