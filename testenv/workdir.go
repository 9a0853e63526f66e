package testenv

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// workDir is one server's temporary folder. It is locked while its owner lives, which is how a
// later run tells the folders of killed tests from those in use.
type workDir struct {
	path string
	lock *os.File
}

func newWorkDir() (*workDir, error) {
	prefix := fmt.Sprintf("tidemark-testenv-%d-", os.Getuid())
	if err := removeAbandoned(filepath.Join(os.TempDir(), prefix+"*")); err != nil {
		slog.Warn("testenv: cannot remove the data of an earlier run", "error", err)
	}
	path, err := os.MkdirTemp("", prefix)
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a writable folder", err)
	}
	lock, err := tryLock(path)
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return &workDir{path: path, lock: lock}, nil
}

func (d *workDir) remove() error {
	return errors.Join(os.RemoveAll(d.path), d.lock.Close())
}

func removeAbandoned(pattern string) error {
	paths, err := filepath.Glob(pattern)
	if err != nil {
		return err
	}
	var errs []error
	for _, path := range paths {
		// A new folder may not have been locked yet.
		if info, err := os.Lstat(path); err != nil || !info.IsDir() || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		lock, err := tryLock(path)
		switch {
		case err == nil:
			errs = append(errs, (&workDir{path: path, lock: lock}).remove())
		case !errors.Is(err, syscall.EWOULDBLOCK) && !errors.Is(err, os.ErrNotExist):
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// tryLock locks a file or folder until the result is closed, or fails with EWOULDBLOCK.
func tryLock(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Close())
	}
	return file, nil
}
