//go:build full

package e2e

func init() { everyMode = true }
