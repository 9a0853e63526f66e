//go:build full

package documents

func init() { *seeds = 4 }
