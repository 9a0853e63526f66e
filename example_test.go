package tidemark_test

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/pipeline/config"
)

// This follows changes until Ctrl-C. The folder docs/embed has a whole program
// that syncs once, with its configuration.
func Example() {
	c, err := config.Load("tidemark.yaml")
	if err != nil {
		log.Fatal(err)
	}
	p, err := tidemark.New(c, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := p.Run(ctx, tidemark.RunOptions{}); err != nil {
		log.Print(err)
	}
}
