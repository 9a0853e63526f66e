//go:build !linux

package testenv

import "syscall"

// Only Linux has a parent-death signal. Elsewhere a server outlives a parent that is killed outright.
func dieWithParent(*syscall.SysProcAttr) {}
