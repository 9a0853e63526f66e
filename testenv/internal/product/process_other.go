//go:build !linux

package product

import (
	"errors"
	"fmt"
	"syscall"
)

// childAttributes keeps a terminal's Ctrl-C from the child, so that its owner
// chooses how it stops.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}

// PeakRSS needs Linux's /proc.
func (p *Process) PeakRSS() (int64, error) {
	return 0, fmt.Errorf("peak memory of %s is measured only on Linux: %w", p, errors.ErrUnsupported)
}
