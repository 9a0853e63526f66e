//go:build full

package rig

func init() { everyMode = true }
