// Command demo starts real servers, keeps a generated shop's search index in sync
// with its MySQL tables, and shows that searches follow the changes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	keep := flag.Bool("keep", false, "leave everything running to play with, until Ctrl-C")
	products := flag.Int("products", 20000, "how many products to generate")
	semantic := flag.Bool("semantic", false, "search a few goods by meaning, with a real embedding model")
	flag.Parse()
	if flag.NArg() > 0 || *products < minProducts {
		fmt.Fprintf(os.Stderr, "usage: demo [-keep] [-semantic] [-products N], with N at least %d\n", minProducts)
		os.Exit(2)
	}
	if err := run(*products, *keep, *semantic); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(products int, keep, semantic bool) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	s := &stage{}
	defer func() {
		heading("Cleaning up")
		err = errors.Join(err, s.close())
	}()
	if err := s.open(ctx); err != nil {
		return err
	}
	if semantic {
		err = s.semanticTour(ctx)
	} else {
		err = s.tour(ctx, products)
	}
	if err != nil {
		return err
	}
	if !keep {
		fmt.Println("\nTo keep it running and play with it, add -keep to ARGS")
		return nil
	}
	s.invite()
	select {
	case <-ctx.Done():
		return nil
	case <-s.tidemark.Exited():
		return errors.New("tidemark exited")
	}
}

func heading(format string, args ...any) { fmt.Printf("\n== "+format+"\n", args...) }
