//go:build bench && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// profileEnv is what the environment of Tidemark's next process needs for -profile.
func (b *bench) profileEnv() []string {
	if b.profile == "" {
		return nil
	}
	return []string{"TIDEMARK_CPU_PROFILE=" + filepath.Join(b.logs, b.newName()+".pprof")}
}

// mergeProfiles leaves the profile of each process in the folder of logs.
func (b *bench) mergeProfiles(ctx context.Context) error {
	entries, err := os.ReadDir(b.logs)
	if err != nil {
		return err
	}
	var files []string
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return err
		}
		// A process that was killed leaves an empty file.
		if strings.HasSuffix(entry.Name(), ".pprof") && info.Size() > 0 {
			files = append(files, filepath.Join(b.logs, entry.Name()))
		}
	}
	if len(files) == 0 {
		return errors.New("no process of Tidemark wrote a profile")
	}
	args := append([]string{"tool", "pprof", "-proto", "-output", b.profile}, files...)
	if out, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("merge the profiles in %s: %w\n%s", b.logs, err, out)
	}
	progress("merged %d profiles into %s", len(files), b.profile)
	return nil
}
