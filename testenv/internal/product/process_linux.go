package product

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// childAttributes keeps a terminal's Ctrl-C from the child, so that its owner
// chooses how it stops, and takes the child down with an owner that crashes.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// PeakRSS returns the most memory, in bytes, that the running process has had
// resident. It reads VmHWM because a child's rusage starts from its parent's peak.
func (p *Process) PeakRSS() (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return 0, fmt.Errorf("peak memory of %s: %w", p, err)
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	if _, err := fmt.Sscanf(line, "%d kB", &kibibytes); err != nil {
		return 0, fmt.Errorf("peak memory of %s: read VmHWM: %w", p, err)
	}
	return kibibytes << 10, nil
}
