package testenv

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// cloneTree rebuilds the folder src at dst, placing each regular file with place.
func cloneTree(src, dst string, place func(src, dst string) error) error {
	return filepath.WalkDir(src, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := filepath.Join(dst, strings.TrimPrefix(path, src))
		switch {
		case entry.IsDir():
			return os.MkdirAll(target, 0o755)
		case entry.Type() == fs.ModeSymlink:
			link, err := os.Readlink(path)
			if err != nil {
				return err
			}
			return os.Symlink(link, target)
		default:
			return place(path, target)
		}
	})
}

func copyFile(src, dst string) error {
	in, err := os.Open(src)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.OpenFile(dst, os.O_CREATE|os.O_EXCL|os.O_WRONLY, info.Mode().Perm()|0o200)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

// linkFile shares a file that nobody will write. It copies across file systems, and when the file
// is not readable by all, since a link cannot have an owner of its own.
func linkFile(src, dst string) error {
	info, err := os.Stat(src)
	if err != nil {
		return err
	}
	if info.Mode()&0o004 != 0 && os.Link(src, dst) == nil {
		return nil
	}
	return copyFile(src, dst)
}

func checkSHA256(path, want string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != want {
		return fmt.Errorf("%s has SHA-256 %s, not %s: remove it from Maven's local repository and try again", filepath.Base(path), got, want)
	}
	return nil
}

// unzip unpacks the folder named top in the archive to dst.
func unzip(archive, top, dst string) error {
	reader, err := zip.OpenReader(archive)
	if err != nil {
		return err
	}
	defer reader.Close()
	tree, err := fs.Sub(reader, top)
	if err != nil {
		return err
	}
	return os.CopyFS(dst, tree)
}

// writeSettings writes one line a key, in key order.
func writeSettings(path string, settings map[string]string, line func(key, value string) string) error {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		text.WriteString(line(key, settings[key]) + "\n")
	}
	return os.WriteFile(path, []byte(text.String()), 0o644)
}
