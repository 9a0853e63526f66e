//go:build full

package e2e

func init() { everyMode, *seeds = true, 4 }
