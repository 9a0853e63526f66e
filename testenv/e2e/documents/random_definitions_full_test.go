//go:build full

package documents

func init() { *seeds, *steps = 4, 9 }
