package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"
)

func canAsk() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// confirm returns nil if --yes was given, or someone at a terminal agrees.
func (a *app) confirm(ctx context.Context, question string, yes bool) error {
	if yes {
		return nil
	}
	if !canAsk() {
		return misuse("nothing was deleted, because there is no terminal to ask on; add --yes")
	}
	fmt.Fprintf(a.stderr, "%s This cannot be undone. [y/N] ", question)
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answered:
		if !slices.Contains([]string{"y", "yes"}, answer) {
			return errors.New("nothing was deleted")
		}
		return nil
	}
}
