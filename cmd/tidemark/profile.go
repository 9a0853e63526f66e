package main

import (
	"errors"
	"os"
	"runtime/pprof"
)

// startProfile records a CPU profile if TIDEMARK_CPU_PROFILE names a file.
func startProfile() (stop func() error, err error) {
	path := os.Getenv("TIDEMARK_CPU_PROFILE")
	if path == "" {
		return func() error { return nil }, nil
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() error {
		pprof.StopCPUProfile()
		return file.Close()
	}, nil
}
