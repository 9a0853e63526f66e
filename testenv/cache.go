package testenv

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const completeMarker = ".complete"

func cachePath(name string) (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the cache folder: %w; set HOME", err)
	}
	return filepath.Join(base, "tidemark", "testenv", name), nil
}

func isCached(name string) bool {
	dir, err := cachePath(name)
	return err == nil && exists(filepath.Join(dir, completeMarker))
}

// cached returns the named folder of the cache, which fill creates on first use. One process fills
// it while others wait. It counts as there only once it is marked complete, so an interrupted install
// starts over. A rename would not do: conda writes the final path into what it installs.
func cached(ctx context.Context, name string, fill func(dir string) error) (string, error) {
	dir, err := cachePath(name)
	if err != nil {
		return "", err
	}
	marker := filepath.Join(dir, completeMarker)
	if exists(marker) {
		return dir, nil
	}
	lock, err := awaitLock(ctx, dir+".lock")
	if err != nil {
		return "", fmt.Errorf("install %s: %w", name, err)
	}
	defer lock.Close()
	if exists(marker) {
		return dir, nil
	}
	slog.Info("testenv: installing " + name)
	if err := os.RemoveAll(dir); err != nil {
		return "", fmt.Errorf("clear the unfinished install of %s: %w", name, err)
	}
	if err := fill(dir); err != nil {
		return "", errors.Join(fmt.Errorf("install %s: %w", name, err), os.RemoveAll(dir))
	}
	return dir, os.WriteFile(marker, nil, 0o644)
}

func awaitLock(ctx context.Context, path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	if err := os.WriteFile(path, nil, 0o644); err != nil {
		return nil, err
	}
	for {
		lock, err := tryLock(path)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("wait for the process that holds %s: %w", path, ctx.Err())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
