// Command apicheck fails if a source tree breaks the exported Go API of an older one.
// It is a module of its own, so that its dependencies stay out of the product's.
package main

import (
	"fmt"
	"os"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: apicheck RELEASED_TREE NEW_TREE")
		os.Exit(2)
	}
	broken, err := compareTrees(os.Args[1], os.Args[2])
	if err != nil {
		fmt.Fprintln(os.Stderr, "apicheck:", err)
		os.Exit(2)
	}
	if len(broken) == 0 {
		return
	}
	fmt.Println("These changes break programs that were written against the release:")
	for _, change := range broken {
		fmt.Println("  " + change)
	}
	os.Exit(1)
}
